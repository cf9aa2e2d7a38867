#include "cli/clone/clone.hpp"

#include <cstdio>

#include "cli/clone/checks.hpp"
#include "cli/clone/restore.hpp"
#include "cli/clone/subscription.hpp"
#include "cli/interrupt.hpp"

namespace ddlrepl::cli::clone {
namespace {

// `way_back` always says what it would take to start again.
void clone(const Options& options, const Endpoint& publisher, const Endpoint& subscriber, std::string& way_back) {
  Connection connection = subscriber.connect();
  check(options, publisher, connection);
  catch_signals();

  Progress progress;
  const std::unique_ptr<Source> source = take_source(publisher, connection, options, progress);
  way_back = source->babelfish ? "The subscriber holds a partial copy.  Initialize a new Babelfish server, then run "
                                 "this command again."
                               : "The subscriber holds a partial copy.  Drop its database " +
                                     in_quotes(subscriber.keywords().at("dbname")) +
                                     " and create it again, then run this command again.";
  const long long rows = restore(*source, publisher, subscriber, options.jobs, progress);
  progress.stage("refreshing materialized views and subscribing");
  subscribe(*source, publisher, connection, options);
  progress.clear();

  for (const std::string& key : source->keys_left_out) {
    say("warning", "left out foreign key " + key + ", a table that is not published");
  }
  const bool streaming = wait_for_stream(connection, options.subscription);
  const std::string subscription = "subscription " + in_quotes(options.subscription);
  if (!streaming) {
    say("warning", {subscription + " has not begun to stream", "See ddlrepl.status and the subscriber's log."});
  }
  std::printf("copied %s of %s; %s is %s\n", counted(rows, "row").c_str(),
              counted(source->scope.tables.size(), "table").c_str(), subscription.c_str(),
              streaming ? "streaming" : "enabled");
}

}  // namespace

bool run(const Options& options) {
  std::vector<Problem> problems;
  const auto reach = [&](const char* side, const std::string& dsn) -> std::optional<Endpoint> {
    try {
      return Endpoint(side, dsn, !options.no_password);
    } catch (const Failure& failure) {
      problems.push_back(failure.first());
      return std::nullopt;
    }
  };
  const std::optional<Endpoint> publisher = reach("publisher", options.from);
  const std::optional<Endpoint> subscriber = reach("subscriber", options.to);
  if (!publisher || !subscriber) throw Failure(std::move(problems));

  std::string way_back = "Nothing has been changed.  To start again, run the same command.";
  try {
    clone(options, *publisher, *subscriber, way_back);
    return true;
  } catch (const std::exception& error) {
    say_error(error);
    say("hint", way_back);
    return false;
  }
}

}  // namespace ddlrepl::cli::clone
