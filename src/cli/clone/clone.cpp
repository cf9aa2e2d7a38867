#include "cli/clone/clone.hpp"

#include <cstdio>

#include "cli/clone/checks.hpp"
#include "cli/clone/create.hpp"
#include "cli/clone/restore.hpp"
#include "cli/clone/subscription.hpp"
#include "cli/interrupt.hpp"

namespace ddlrepl::cli::clone {
namespace {

// `restart_hint` is kept up to date with what the user must do to start again after a failure.
void clone(const CommandOptions& options, const Endpoint& publisher, Endpoint& subscriber, std::string& restart_hint) {
  ProgressLine progress;
  {
    Connection source = publisher.connect();
    catch_signals();
    Findings findings;
    check_publisher(findings, options, source);
    check_subscriber(findings, options, publisher, subscriber);
    if (options.create) check_what_will_not_follow(findings, options, source);
    findings.enforce();
    if (options.create) {
      restart_hint = "No table has been copied.  To go on, run the same command.";
      if (!subscriber.database_exists()) create_database(source, subscriber, options);
      progress.stage("publishing");
      publish_everything(source, options.publications, true, options.lock_timeout);
    }
  }
  Connection connection = subscriber.connect();
  const std::unique_ptr<CloneSource> source = take_source(publisher, connection, options, progress);
  restart_hint = source->babelfish
                     ? "The subscriber holds a partial copy.  Initialize a new Babelfish server, then run "
                       "this command again."
                     : "The subscriber holds a partial copy.  Drop its database " + in_quotes(subscriber.database()) +
                           (options.create ? "" : " and create it again") + ", then run this command again.";
  const long long rows = restore(*source, publisher, subscriber, options.jobs, progress);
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
  std::printf("copied %s of %s; %s is %s\n", counted(rows, "row").c_str(),
              counted(source->scope.tables.size(), "table").c_str(), subscription.c_str(),
              streaming ? "streaming" : "enabled");
}

}  // namespace

bool run(const CommandOptions& options) {
  std::vector<Problem> problems;
  const auto reach = [&](const char* side, const std::string& dsn, MissingDatabase missing) -> std::optional<Endpoint> {
    try {
      return Endpoint(side, dsn, !options.no_password, missing);
    } catch (const CommandFailure& failure) {
      problems.push_back(failure.first());
      return std::nullopt;
    }
  };
  const std::optional<Endpoint> publisher = reach("publisher", options.from, MissingDatabase::refused);
  std::optional<Endpoint> subscriber = reach("subscriber", options.to, MissingDatabase::allowed);
  if (!publisher || !subscriber) throw CommandFailure(std::move(problems));

  std::string restart_hint = "Nothing has been changed.  To start again, run the same command.";
  try {
    clone(options, *publisher, *subscriber, restart_hint);
    return true;
  } catch (const std::exception& error) {
    print_error(error);
    print_message("hint", restart_hint);
    return false;
  }
}

}  // namespace ddlrepl::cli::clone
