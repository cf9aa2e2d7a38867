#include "cli/catch_up.hpp"

#include <chrono>

#include "cli/interrupt.hpp"
#include "cli/scope.hpp"

namespace ddlrepl::cli {
namespace {

using Clock = std::chrono::steady_clock;

constexpr const char* kThisDatabase = "subdbid = (SELECT oid FROM pg_database WHERE datname = current_database())";
constexpr const char* kCompareAnyway = "Use --no-wait to compare the databases as they are.";

// Taking a transaction id puts a commit record after the position, so the stream is sure to pass it.
std::string position_to_reach(Connection& publisher) {
  return publisher.value(publisher.holds("pg_is_in_recovery()")
                             ? "SELECT pg_last_wal_replay_lsn()"
                             : "SELECT pg_current_wal_insert_lsn(), pg_current_xact_id()");
}

bool can_read_status(Connection& subscriber) {
  return has_extension(subscriber, "ddlrepl") && subscriber.holds("has_table_privilege('ddlrepl.status', 'SELECT')");
}

std::optional<Problem> blockage(Connection& subscriber, const SubscriptionLink& subscription) {
  if (!can_read_status(subscriber)) return std::nullopt;
  for (const ResultRow& row : subscriber.query(
           "SELECT event_id, error FROM ddlrepl.status WHERE kind = 'subscription' AND name = $1 AND state = 'blocked'",
           {subscription.name})) {
    return Problem{.text = "subscription " + in_quotes(subscription.name) +
                           (row[0].empty() ? " is blocked" : " is blocked at event " + row[0]),
                   .hint = std::string("See ddlrepl.status on the subscriber.  ") + kCompareAnyway,
                   .detail = row[1]};
  }
  return std::nullopt;
}

}  // namespace

std::vector<SubscriptionLink> find_subscriptions(Connection& publisher, Connection& subscriber,
                                                 const Strings& publications) {
  const Strings slots =
      publisher.column("SELECT slot_name FROM pg_replication_slots WHERE database = current_database()");
  const Strings known = publisher.column("SELECT pubname FROM pg_publication");
  std::vector<SubscriptionLink> found;
  for (const ResultRow& row :
       subscriber.query(std::string(R"(
         SELECT subname, subslotname, publication FROM pg_subscription, unnest(subpublications) publication
         WHERE subslotname = ANY ($1) AND subpublications && $2 AND publication = ANY ($3) AND )") +
                            kThisDatabase + " ORDER BY 1",
                        {array_of(slots), array_of(publications.empty() ? known : publications), array_of(known)})) {
    if (found.empty() || found.back().name != row[0]) found.push_back({.name = row[0], .slot = row[1]});
    found.back().publications.push_back(row[2]);
  }
  return found;
}

Strings publications_of(const std::vector<SubscriptionLink>& subscriptions) {
  Strings publications;
  for (const SubscriptionLink& subscription : subscriptions) core::add_all(publications, subscription.publications);
  return publications;
}

bool has_reached(Connection& publisher, Connection& subscriber, const SubscriptionLink& subscription,
                 const std::string& position) {
  // A keepalive is read after all that was sent before it; the slot moves once the subscriber has flushed.
  const std::vector<ResultRow> state = subscriber.query(std::string(R"(
    SELECT subenabled, EXISTS (SELECT FROM pg_subscription_rel WHERE srsubid = s.oid AND srsubstate <> 'r'),
           (SELECT max(latest_end_lsn) FROM pg_stat_subscription WHERE subid = s.oid AND relid IS NULL) >= $2
    FROM pg_subscription s WHERE subname = $1 AND )") + kThisDatabase,
                                                        {subscription.name, position});
  if (state.empty() || state[0][0] != "t") {
    fail({.text = "subscription " + in_quotes(subscription.name) + " is disabled, so it cannot catch up",
          .hint = "Enable it.  With --no-wait, diff compares the databases as they are."});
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
                       const std::vector<SubscriptionLink>& subscriptions, std::chrono::milliseconds limit) {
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
