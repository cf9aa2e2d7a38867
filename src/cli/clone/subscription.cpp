#include "cli/clone/subscription.hpp"

#include "cli/check/consumers.hpp"
#include "cli/clone/unfinished.hpp"
#include "cli/clone/views.hpp"
#include "cli/link.hpp"
#include "cli/unreplicated/roles.hpp"

namespace ddlrepl::cli::clone {
namespace {

// Streaming is off unless `options` speak of it; docs/topologies.md says why.
void create_subscription(Connection& subscriber, const std::string& name, const std::string& connection,
                         const Strings& publications, const std::string& options) {
  subscriber.run_secretly("CREATE SUBSCRIPTION " + subscriber.identifier(name) + " CONNECTION " +
                          subscriber.literal(connection) + " PUBLICATION " + subscriber.identifiers(publications) +
                          " WITH (" + (options.find("streaming =") == std::string::npos ? "streaming = off, " : "") +
                          options + ")");
}

// The event triggers that were copied must not take the clone's own statements for a user's. Returns the SQL
// that enables them again.
std::string mute_event_triggers(Connection& subscriber) {
  std::string undo;
  for (const ResultRow& row : subscriber.query(R"(
         SELECT quote_ident(evtname), CASE evtenabled WHEN 'A' THEN 'ALWAYS' WHEN 'R' THEN 'REPLICA' END
         FROM pg_event_trigger JOIN pg_proc p ON p.oid = evtfoid
         WHERE evtenabled <> 'D' AND pronamespace::regnamespace::text <> 'ddlrepl')")) {
    subscriber.query("ALTER EVENT TRIGGER " + row[0] + " DISABLE");
    undo += "ALTER EVENT TRIGGER " + row[0] + " ENABLE " + row[1] + ";";
  }
  return undo;
}

}  // namespace

std::string subscription_connection(const CommandOptions& options, const Endpoint& publisher) {
  if (options.connection) return *options.connection;
  ConnectionKeywords keywords = publisher.keywords_for_any_host();
  keywords.erase("service");
  keywords.erase("application_name");
  return connection_string(keywords);
}

std::optional<std::string> try_connection(Connection& subscriber, const std::string& connection) {
  if (!is_well_formed(connection)) return "The connection string is not valid.";
  std::optional<std::string> refusal;
  subscriber.query("BEGIN; SET LOCAL session_replication_role = replica");
  try {
    const std::string name = "ddlrepl_trial_" + std::to_string(subscriber.backend_pid());
    create_subscription(subscriber, name, connection, {name},
                        "enabled = false, create_slot = false, slot_name = NONE, copy_data = false");
  } catch (const CommandFailure& failure) {
    if (failure.first().sqlstate == "08006") refusal = failure.what();
  }
  subscriber.query("ROLLBACK");
  return refusal;
}

void create_detached_subscription(Connection& subscriber, const std::string& name, const std::string& connection,
                                  const Strings& publications, const std::string& slot, const std::string& options) {
  create_subscription(
      subscriber, name, connection, publications,
      "connect = false, slot_name = " + subscriber.literal(slot) + (options.empty() ? "" : ", " + options));
}

void start_subscription(Connection& subscriber, const std::string& name, const Strings& tables) {
  const std::string alter = "ALTER SUBSCRIPTION " + subscriber.identifier(name);
  subscriber.query("SELECT ddlrepl.follow_tables($1, $2)", {name, array_of(tables)});
  // What ALWAYS triggers and pg_cron's jobs do on the publisher arrives as rows, so they must not run here too.
  if (tracks_suspended(subscriber)) subscriber.query("SELECT ddlrepl.suspend()");
  subscriber.query(alter + " ENABLE");
  if (is_babelfish(subscriber)) {
    // T-SQL is replayed through a login, and the database's owner is the one that every server has.
    subscriber.query(alter + " OWNER TO " +
                     subscriber.value("SELECT datdba::regrole FROM pg_database WHERE datname = current_database()"));
  }
}

void subscribe(CloneSource& source, const Endpoint& publisher, Connection& subscriber, const CommandOptions& options) {
  subscriber.query("BEGIN");
  const std::string unmute = mute_event_triggers(subscriber);
  CloneRecord::remove(subscriber);
  Connection origin = publisher.connect();
  for (Problem& warning :
       fill_remaining_views(origin, subscriber, source.scope, source.contents, source.filled_views)) {
    source.warnings.push_back(std::move(warning));
  }
  for (const ResultRow& suspended : source.suspended) {
    if (subscriber.holds("to_regclass($1) IS NOT NULL", {suspended[0]})) subscriber.query(suspended[1]);
  }
  subscriber.query("CREATE EXTENSION IF NOT EXISTS ddlrepl");
  create_detached_subscription(
      subscriber, options.subscription, subscription_connection(options, publisher), options.publications,
      slot_name_for(options.subscription),
      source.slot.fails_over() && subscriber.major() >= kFirstWithFailoverSlots ? "failover = true" : "");
  subscriber.query(source.settings_script);  // The subscription checks lc_monetary as it starts.
  start_subscription(subscriber, options.subscription, source.scope.published);
  subscriber.query(unmute);
  if (!source.roles.empty()) note_copied_roles(subscriber, source.roles);
  if (options.create && !options.writable) {
    subscriber.query(check::kConfirmStandbys);
    subscriber.query("SELECT ddlrepl.fence($1)",
                     {"It is a copy that follows its publisher, until ddlrepl switchover makes it the primary."});
  }
  source.slot.make_permanent();
  const CleaningUp uninterrupted;
  subscriber.query("COMMIT");
  source.slot.keep();
}

bool wait_for_stream(Connection& subscriber, const std::string& name) {
  try {
    for (int round = 0; round < 300; round++) {
      if (subscriber.holds(
              R"(count(received_lsn) > 0 FROM pg_stat_subscription w JOIN pg_subscription s ON s.oid = subid
            JOIN pg_database d ON d.oid = subdbid WHERE s.subname = $1 AND datname = current_database())",
              {name})) {
        read_status(subscriber,
                    name);  // Without preloading, this is what makes the subscription learn its slot's token.
        return true;
      }
      wait_briefly();
    }
  } catch (const std::exception& error) {
    print_message("warning", error.what());  // the clone itself is complete
  }
  return false;
}

}  // namespace ddlrepl::cli::clone
