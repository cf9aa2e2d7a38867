#include "cli/clone/clone.hpp"

#include <algorithm>
#include <cstdio>
#include <list>

#include "cli/check/servers.hpp"
#include "cli/clone/checks.hpp"
#include "cli/clone/create.hpp"
#include "cli/clone/restore.hpp"
#include "cli/clone/subscription.hpp"
#include "cli/clone/unfinished.hpp"
#include "cli/databases.hpp"
#include "cli/interrupt.hpp"
#include "cli/link.hpp"

namespace ddlrepl::cli::clone {
namespace {

void print_result(const std::string& text) {
  std::puts(with_database(text).c_str());
  std::fflush(stdout);
}

struct DatabaseClone {
  CommandOptions options;
  Endpoint publisher;
  Endpoint subscriber;
};

DatabaseClone reach(const CommandOptions& options) {
  std::vector<Problem> problems;
  const auto reach_one = [&](const char* side, const std::string& dsn,
                             MissingDatabase missing) -> std::optional<Endpoint> {
    try {
      return Endpoint(side, dsn, !options.no_password, missing);
    } catch (const CommandFailure& failure) {
      problems.push_back(failure.first());
      return std::nullopt;
    }
  };
  const std::optional<Endpoint> publisher = reach_one("publisher", options.from, MissingDatabase::refused);
  const std::optional<Endpoint> subscriber = reach_one("subscriber", options.to, MissingDatabase::allowed);
  if (!publisher || !subscriber) throw CommandFailure(std::move(problems));
  return {.options = options, .publisher = *publisher, .subscriber = *subscriber};
}

// An earlier run may have come so far. Among all databases, one may also have been cloned by itself.
bool is_done(const DatabaseClone& clone) {
  if (!clone.subscriber.database_exists()) return false;
  const CommandOptions& options = clone.options;
  Connection publisher = clone.publisher.connect();
  Connection subscriber = clone.subscriber.connect();
  for (const SubscriptionLink& link : find_links(publisher, subscriber, {}).subscriptions) {
    const bool is_the_one =
        link.name == options.subscription && std::ranges::is_permutation(link.publications, options.publications);
    if (!link.reaches_publisher || !(is_the_one || options.all_databases)) continue;
    const std::optional<SubscriptionStatus> status = read_status(subscriber, link.name);
    if (status && (status->has_lost_slot() || status->state == "gap")) fail(status->problem());
    print_result("the subscriber has been cloned already, with subscription " + in_quotes(link.name));
    return true;
  }
  return false;
}

void check_database(const DatabaseClone& clone) {
  Connection source = clone.publisher.connect();
  if (clone.subscriber.database_exists())
    clear_away_remains(source, clone.subscriber.connect(), clone.options.lock_timeout);
  Findings findings;
  check_publisher(findings, clone.options, source);
  check_subscriber(findings, clone.options, clone.publisher, clone.subscriber);
  if (clone.options.create) check_what_will_not_follow(findings, clone.options, source);
  check_sharing_of_events(findings, clone.options, source);
  findings.enforce();
}

void check_servers(const std::list<DatabaseClone>& clones) {
  if (clones.size() < 2) return;
  Findings findings;
  Connection publisher = clones.front().publisher.connect();
  Connection subscriber = clones.front().subscriber.connect();
  check::has_senders_for(findings, publisher, clones.size());
  check::has_workers_for(findings, subscriber, clones.size());
  findings.enforce();
}

// Leaves those that have yet to be cloned, and fails with all that is wrong with any of them.
void check_all(std::list<DatabaseClone>& clones) {
  std::vector<Problem> problems;
  const auto collect = [&](const std::string& database, const std::function<void()>& checks) {
    try {
      about_database(database, checks);
    } catch (const CommandFailure& failure) {
      problems.insert(problems.end(), failure.problems().begin(), failure.problems().end());
    }
  };
  clones.remove_if([&](const DatabaseClone& clone) {
    bool done = false;
    collect(clone.options.database, [&] {
      done = is_done(clone);
      if (!done) check_database(clone);
    });
    return done;
  });
  collect("", [&] { check_servers(clones); });
  if (!problems.empty()) throw CommandFailure(std::move(problems));
}

// `restart_hint` is kept up to date with what the user must do to start again after a failure.
void clone_database(DatabaseClone& clone, std::string& restart_hint) {
  auto& [options, publisher, subscriber] = clone;
  ProgressLine progress;
  if (options.create) {
    restart_hint = options.all_databases ? "The databases that have been cloned stay.  To go on, run the same command."
                                         : "No table has been copied.  To go on, run the same command.";
    Connection source = publisher.connect();
    if (!subscriber.database_exists()) create_database(source, subscriber, options);
    progress.stage("publishing");
    publish_everything(source, options.publications, kArgumentsOfPublish, options.lock_timeout);
  }
  Connection connection = subscriber.connect();
  lock_out_other_clones(connection, options.lock_timeout);
  if (is_done(clone)) return;
  const std::unique_ptr<CloneSource> source = take_source(publisher, connection, options, progress);
  restart_hint = "The subscriber holds a partial copy.  ";
  restart_hint += source->can_be_resumed() ? "To finish it, run the same command."
                  : source->babelfish
                      ? "Initialize a new Babelfish server, then run this command again."
                      : "Drop its database " + in_quotes(subscriber.database()) +
                            (options.create ? "" : " and create it again") + ", then run this command again.";
  const CopiedRows copied = restore(*source, publisher, subscriber, options.jobs, progress);
  progress.stage("analyzing");
  analyze(subscriber, options.jobs);
  progress.stage("subscribing");
  subscribe(*source, publisher, connection, options);
  progress.clear();

  for (const Problem& warning : source->warnings) print_message("warning", warning);
  const bool streaming = wait_for_stream(connection, options.subscription);
  const std::string subscription = "subscription " + in_quotes(options.subscription);
  if (!streaming) {
    print_message("warning", Problem{.text = subscription + " has not begun to stream",
                                     .hint = "See ddlrepl.status and the subscriber's log."});
  }
  if (copied.kept_tables > 0)
    print_result("kept the rows of " + counted(copied.kept_tables, "table") + " from an earlier run");
  print_result("copied " + counted(copied.rows, "row") + " of " +
               counted(source->scope.tables.size() - copied.kept_tables, "table") + "; " + subscription + " is " +
               (streaming ? "streaming" : "enabled"));
}

}  // namespace

bool run(const CommandOptions& options) {
  std::list<DatabaseClone> clones;
  for (const CommandOptions& one : options_for_each_database(options))
    about_database(one.database, [&] { clones.push_back(reach(one)); });
  catch_signals();
  std::string restart_hint = "Nothing has been changed.  To start again, run the same command.";
  try {
    check_all(clones);
    for (DatabaseClone& clone : clones)
      about_database(clone.options.database, [&] { clone_database(clone, restart_hint); });
    return true;
  } catch (const std::exception& error) {
    print_error(error);
    print_message("hint", restart_hint);
    return false;
  }
}

}  // namespace ddlrepl::cli::clone
