#include "cli/switchover/standbys.hpp"

namespace ddlrepl::cli::switchover {

bool has_synchronous_standby(Connection& server, const std::string& subscription) {
  return server.holds(R"(names <> '' AND (
      EXISTS (SELECT FROM pg_stat_replication JOIN pg_stat_activity USING (pid) WHERE sync_priority > 0 AND datid IS NULL)
      OR lower($1) <> ALL (regexp_split_to_array(lower(names), '["(),\s]+')) AND strpos(names, '*') = 0)
    FROM current_setting('synchronous_standby_names') names)",
                      {subscription});
}

// Only a transaction that has written to the WAL waits, and locking a row does that.
bool standbys_confirm_within(Connection server, Clock::duration limit) {
  server.send("SET synchronous_commit = on; SELECT FROM ddlrepl.node FOR SHARE");
  if (!server.answers_within(limit)) return false;
  server.receive();
  return true;
}

void send_commit(Connection& server, bool synchronous) {
  server.send(synchronous ? "SET LOCAL synchronous_commit = on; COMMIT" : "COMMIT");
}

}  // namespace ddlrepl::cli::switchover
