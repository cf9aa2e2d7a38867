#include "cli/switchover/nodes.hpp"

#include <cstdio>

#include "cli/follow/state.hpp"
#include "cli/interrupt.hpp"
#include "cli/scope.hpp"

namespace ddlrepl::cli::switchover {
namespace {

bool steps_go_to_standard_error = false;

}  // namespace

Connection open_session(const Endpoint& endpoint) {
  Connection connection = endpoint.connect();
  const std::string& side = connection.side();
  if (connection.holds("pg_is_in_recovery()"))
    fail({.text = "the " + side + " is a standby", .hint = "Name its primary."});
  connection.query("SET synchronous_commit = local");
  if (side == "subscriber" && follow::has_followers(connection)) {
    connection.query("SET session_replication_role = replica");
    return connection;
  }
  if (connection.setting("is_superuser") != "on") {
    fail({.text = "role " + in_quotes(connection.value("SELECT current_user")) + " is not a superuser on the " + side,
          .hint = side == "subscriber" ? "Name a superuser in --to." : "Name a superuser in --from."});
  }
  if (!has_extension(connection, "ddlrepl")) {
    fail({.text = "extension \"ddlrepl\" is missing on the " + side,
          .hint = "Start the subscriber with ddlrepl clone."});
  }
  if (connection.holds("to_regproc('ddlrepl.send_probe') IS NULL")) {
    fail({.text = "extension \"ddlrepl\" on the " + side + " is too old for this command",
          .hint = "Run ALTER EXTENSION ddlrepl UPDATE there."});
  }
  connection.query("SELECT ddlrepl.bypass_fence(); SET ddlrepl.capture = off; SET session_replication_role = replica");
  return connection;
}

SwitchoverNodes open_nodes(const Endpoint& old_endpoint, const Endpoint& new_endpoint) {
  return {.old_endpoint = old_endpoint,
          .new_endpoint = new_endpoint,
          .old_primary = open_session(old_endpoint),
          .new_primary = open_session(new_endpoint)};
}

// The table's OID is only a number that no application would choose for an advisory lock.
void lock_node(Connection& node) {
  node.query("SELECT pg_advisory_lock('pg_class'::regclass::integer, $1::regclass::integer)",
             {follow::has_followers(node) ? "ddlrepl.node" : "ddlrepl.fence_state"});
}

void lock_nodes(SwitchoverNodes& nodes) {
  lock_node(nodes.old_primary);
  lock_node(nodes.new_primary);
}

void drop_slot(Connection& connection, const std::string& slot) {
  const std::string from = " FROM pg_replication_slots WHERE slot_name = $1 AND database = current_database()";
  while (connection.holds("count(*) > 0" + from, {slot})) {
    connection.query("SELECT pg_terminate_backend(active_pid)" + from + " AND active", {slot});
    if (connection.query("SELECT pg_drop_replication_slot(slot_name)" + from + " AND NOT active", {slot}).empty())
      sleep_for(std::chrono::milliseconds(10));
  }
}

void print_step(const std::string& text) {
  std::FILE* stream = steps_go_to_standard_error ? stderr : stdout;
  std::fprintf(stream, "%s\n", with_database(text).c_str());
  std::fflush(stream);
}

void print_steps_to_standard_error() { steps_go_to_standard_error = true; }

}  // namespace ddlrepl::cli::switchover
