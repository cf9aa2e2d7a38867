#include "cli/catch_up.hpp"

#include "cli/scope.hpp"

namespace ddlrepl::cli {
namespace {

constexpr const char* kCompareAnyway = "With --no-wait, diff compares the databases as they are.";

bool can_read_status(Connection& subscriber) {
  return has_ddlrepl_table(subscriber, "status") && subscriber.holds("has_table_privilege('ddlrepl.status', 'SELECT')");
}

std::optional<Problem> blockage(Connection& subscriber, const SubscriptionLink& subscription) {
  const std::optional<SubscriptionStatus> status =
      can_read_status(subscriber) ? read_status(subscriber, subscription.name) : std::nullopt;
  if (status && status->has_lost_slot()) return status->problem();
  if (status && subscription.is_follower && core::contains({"down", "gap"}, status->state)) return status->problem();
  if (!status || status->state != "blocked") return std::nullopt;
  return Problem{.text = status->problem().text + (status->event.empty() ? "" : " at event " + status->event),
                 .hint = std::string("See ddlrepl.status on the subscriber.  ") + kCompareAnyway,
                 .detail = status->error};
}

// A follower stores its position with each change, but only once a second while there are none. Until then only the
// publisher knows that it has come further.
bool follower_has_reached(Connection& publisher, Connection& subscriber, const SubscriptionLink& follower,
                          const std::string& position) {
  const std::vector<ResultRow> state = subscriber.query(
      "SELECT state = 'copying', position >= $2 FROM ddlrepl.status WHERE name = $1", {follower.name, position});
  return !state.empty() && state[0][0] != "t" &&
         (state[0][1] == "t" || publisher.holds("replay_lsn >= $2 FROM pg_stat_replication JOIN pg_replication_slots "
                                                "ON pid = active_pid WHERE slot_name = $1",
                                                {follower.slot, position}));
}

}  // namespace

// Taking a transaction id puts a commit record after the position, so the stream is sure to pass it. Locking a row
// also makes that commit flush the WAL, so the position is sent at once.
std::string position_to_reach(Connection& publisher) {
  if (publisher.holds("pg_is_in_recovery()")) return publisher.value("SELECT pg_last_wal_replay_lsn()");
  const bool may_lock = publisher.holds(R"(NOT current_setting('transaction_read_only')::boolean AND
    current_setting('is_superuser')::boolean AND EXISTS (SELECT FROM pg_extension WHERE extname = 'ddlrepl'))");
  return publisher.value(may_lock ? "SET LOCAL synchronous_commit = local; "
                                    "SELECT pg_current_wal_insert_lsn() FROM ddlrepl.node FOR SHARE"
                                  : "SELECT pg_current_wal_insert_lsn(), pg_current_xact_id()");
}

bool has_reached(Connection& publisher, Connection& subscriber, const SubscriptionLink& subscription,
                 const std::string& position) {
  if (subscription.is_follower) return follower_has_reached(publisher, subscriber, subscription, position);
  // A keepalive is read after all that was sent before it; the slot moves once the subscriber has flushed.
  const std::vector<ResultRow> state = subscriber.query(std::string(R"(
    SELECT subenabled, EXISTS (SELECT FROM pg_subscription_rel WHERE srsubid = s.oid AND srsubstate <> 'r'),
           (SELECT max(latest_end_lsn) FROM pg_stat_subscription WHERE subid = s.oid AND relid IS NULL) >= $2
    FROM pg_subscription s WHERE subname = $1 AND )") + kOfThisDatabase,
                                                        {subscription.name, position});
  if (state.empty() || state[0][0] != "t") {
    fail({.text = "subscription " + in_quotes(subscription.name) + " is disabled, so it cannot catch up",
          .hint = std::string("Enable it.  ") + kCompareAnyway});
  }
  if (state[0][1] == "t") return false;
  return state[0][2] == "t" ||
         publisher.holds("confirmed_flush_lsn >= $2 FROM pg_replication_slots WHERE slot_name = $1",
                         {subscription.slot, position});
}

void catch_up(Connection& publisher, Connection& subscriber, const std::vector<SubscriptionLink>& subscriptions,
              int seconds) {
  if (subscriptions.empty()) return;
  const Clock::time_point start = Clock::now();
  const std::string position = position_to_reach(publisher);
  const Clock::time_point deadline = start + std::chrono::seconds(seconds);
  // After a repair, a subscription shows as blocked until its worker has started again.
  const std::chrono::milliseconds grace(
      2000 +
      2 * std::stoll(subscriber.value("SELECT setting FROM pg_settings WHERE name = 'wal_retrieve_retry_interval'")));
  for (const SubscriptionLink& subscription : subscriptions) {
    Clock::time_point last_unblocked = Clock::now();
    while (!has_reached(publisher, subscriber, subscription, position)) {
      const std::optional<Problem> blocked = blockage(subscriber, subscription);
      const Clock::time_point now = Clock::now();
      if (!blocked) last_unblocked = now;
      if (blocked && (now > last_unblocked + grace || now > deadline)) fail(*blocked);
      if (now > deadline) {
        fail({.text = "subscription " + in_quotes(subscription.name) + " has not caught up after " +
                      counted(seconds, "second"),
              .hint = std::string("Look for errors in the subscriber's log, or raise --timeout.  ") + kCompareAnyway});
      }
      sleep_in_proportion(now - start);
    }
  }
}

void wait_for_index_builds(Connection& subscriber, int seconds) {
  if (!can_read_status(subscriber)) return;
  const Clock::time_point start = Clock::now();
  for (;;) {
    const std::vector<ResultRow> queue = subscriber.query(
        "SELECT name, error, hint FROM ddlrepl.status WHERE kind = 'index' ORDER BY error IS NULL, since LIMIT 1");
    if (queue.empty()) return;
    const std::string index = "index " + in_quotes(queue[0][0]);
    if (!queue[0][1].empty())
      fail({.text = "the subscriber cannot build " + index, .hint = queue[0][2], .detail = queue[0][1]});
    if (Clock::now() - start > std::chrono::seconds(seconds))
      fail({.text = "the subscriber has not built " + index + " after " + counted(seconds, "second"),
            .hint = "See its progress in ddlrepl.status there, or raise --timeout."});
    sleep_in_proportion(Clock::now() - start);
  }
}

bool catches_up_within(Connection& publisher, Connection& subscriber,
                       const std::vector<SubscriptionLink>& subscriptions, Clock::duration limit) {
  const Clock::time_point start = Clock::now();
  const std::string position = position_to_reach(publisher);
  for (const SubscriptionLink& subscription : subscriptions) {
    while (!has_reached(publisher, subscriber, subscription, position)) {
      if (Clock::now() - start > limit) return false;
      sleep_in_proportion(Clock::now() - start);
    }
  }
  return true;
}

}  // namespace ddlrepl::cli
