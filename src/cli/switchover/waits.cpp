#include "cli/switchover/waits.hpp"

#include "cli/interrupt.hpp"

namespace ddlrepl::cli::switchover {
namespace {

using std::chrono::milliseconds;

// Relation 1 stands for the lock that writers share. A session without the library has only its transaction id to show.
// Going by the start time makes one writer of all the transactions of CREATE INDEX CONCURRENTLY.
const std::string kOpenWriters = R"(
  SELECT pid || ' ' || coalesce(xact_start::text, query_start::text, virtualtransaction) AS id, pid, xact_start AS since
  FROM pg_locks l JOIN pg_stat_activity a USING (pid)
  WHERE datname = current_database() AND backend_type = 'client backend' AND pid <> pg_backend_pid()
    AND (locktype = 'transactionid' AND mode = 'ExclusiveLock' OR relation = 1)
  UNION SELECT quote_literal(gid), NULL, prepared FROM pg_prepared_xacts WHERE database = current_database())";

constexpr const char* kSession =
    "format('process %s (%s)', a.pid, concat_ws(', ', 'role ' || a.usename, nullif(a.application_name, ''), a.state))";

// A wait for a lock that has timed out is over, so whoever keeps readers out of a table is named in any case.
Strings blockers(Connection& connection) {
  Strings found = connection.column(std::string("SELECT format('On the %s, %s has locked %s.', $1::text, ") + kSession +
                                        R"(, min(relation::regclass::text))
    FROM pg_locks l JOIN pg_stat_activity a USING (pid)
    WHERE datname = current_database() AND mode = 'AccessExclusiveLock' AND granted AND relation > 1
    GROUP BY a.pid, a.usename, a.application_name, a.state)",
                                    {connection.side()});
  core::add_all(
      found,
      connection.column(
          std::string("SELECT DISTINCT format('On the %s, %s holds a lock that %s waits for.', $1::text, ") + kSession +
              R"(,
      CASE waiter.application_name WHEN 'ddlrepl' THEN 'this command' ELSE 'the subscription' END)
    FROM pg_stat_activity waiter JOIN pg_stat_activity a ON a.pid = ANY (pg_blocking_pids(waiter.pid))
    WHERE waiter.datname = current_database()
      AND (waiter.application_name = 'ddlrepl' OR waiter.backend_type LIKE 'logical replication%'))",
          {connection.side()}));
  return found;
}

}  // namespace

void wait_for_open_writers(Connection& old_primary) {
  Strings open = old_primary.column(kOpenWriters);
  while (!open.empty()) {
    sleep_for(milliseconds(10));
    open = old_primary.column("SELECT id FROM (" + kOpenWriters + ") writers WHERE id = ANY ($1)", {array_of(open)});
  }
}

bool wait_for_subscriber(SwitchoverNodes& nodes, const SubscriptionLink& link, Duration limit) {
  const std::optional<Probe> probe = Probe::send(nodes.old_primary, nodes.new_primary);
  if (!catches_up_within(nodes.old_primary, nodes.new_primary, {link}, limit)) return false;
  if (const std::optional<Problem> problem = probe.value().disproves(nodes.new_primary, link)) fail(*problem);
  return true;
}

void wait_for_small_lag(SwitchoverNodes& nodes, const SubscriptionLink& link) {
  for (Duration previous = Duration::max();;) {
    const Clock::time_point start = Clock::now();
    catches_up_within(nodes.old_primary, nodes.new_primary, {link}, Duration::max());
    const Duration lag = Clock::now() - start;
    if (lag < milliseconds(100) || lag >= previous) return;
    previous = lag;
  }
}

Strings describe_obstacles(const Endpoint& old_endpoint, const Endpoint& new_endpoint) {
  Connection old_primary = old_endpoint.connect();
  Connection new_primary = new_endpoint.connect();
  Strings obstacles =
      old_primary.column(std::string("SELECT format('On the publisher, %s has been writing for %s seconds.', CASE WHEN "
                                     "a.pid IS NULL THEN 'prepared transaction ' || id ELSE ") +
                         kSession + " END, round(extract(epoch FROM now() - since), 1)) FROM (" + kOpenWriters +
                         ") writers LEFT JOIN pg_stat_activity a USING (pid) WHERE since < now() - interval '0.5 s' "
                         "ORDER BY since LIMIT 10");
  core::add_all(obstacles, blockers(old_primary));
  core::add_all(obstacles, blockers(new_primary));
  core::add_all(obstacles, new_primary.column(R"(
    SELECT format('Subscription "%s" is %s%s.', name, state, ': ' || error) FROM ddlrepl.status
    WHERE kind IN ('subscription', 'follower') AND state <> 'streaming')"));
  return obstacles;
}

}  // namespace ddlrepl::cli::switchover
