#include "subscription/addressing.hpp"

#include "store/extension.hpp"

namespace ddlrepl::subscription {
namespace {

constexpr int kMillisecondsBetweenChecks = 60'000;

bool addresses_events_to(const Subscription& subscription, const Publisher& publisher) {
  const char* const installed = "SELECT extname::text FROM pg_catalog.pg_extension WHERE extname = 'ddlrepl'";
  if (publisher.query(installed, 1).empty()) return false;
  const pg::Rows published = publisher.query("SELECT publication::text FROM ddlrepl.publications", 1);
  const core::Strings mine = publications_of(subscription);
  if (!published.empty())
    return std::ranges::any_of(published, [&](auto& row) { return core::contains(mine, row[0]); });
  // A node in a cascade passes events on to FOR ALL TABLES without being asked.
  const char* const subscribed =
      "SELECT subname::text FROM pg_catalog.pg_subscription s JOIN pg_catalog.pg_database d ON d.oid = s.subdbid "
      "WHERE d.datname = pg_catalog.current_database()";
  return !publisher.query(subscribed, 1).empty();
}

}  // namespace

void check_addressing(const Subscription& subscription, const Publisher& publisher) {
  if (!addresses_events_to(subscription, publisher))
    set_following(subscription.oid, store::bridge_table(), {SUBREL_STATE_READY, kAwaited});
}

void note_event(bool addressed_to_me) {
  const Subscription& subscription = my_subscription();
  if (following(subscription.oid, store::bridge_table()).position == kAwaited) {
    if (addressed_to_me) set_following(subscription.oid, store::bridge_table(), kReady);
    return;
  }
  // An event for others is nothing unusual, so the publisher is asked only now and then.
  static TimestampTz checked_at = 0;
  const TimestampTz now = GetCurrentTimestamp();
  if (addressed_to_me || !TimestampDifferenceExceeds(checked_at, now, kMillisecondsBetweenChecks)) return;
  checked_at = now;
  if (const Publisher publisher(subscription); publisher.connected()) check_addressing(subscription, publisher);
}

}  // namespace ddlrepl::subscription
