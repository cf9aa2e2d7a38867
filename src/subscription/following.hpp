// The tables that a subscription follows: pg_subscription_rel.
#pragma once

#include "core/event.hpp"
#include "pg/compat.hpp"
#include "pg/error.hpp"

extern "C" {
#include "catalog/pg_subscription_rel.h"
}

namespace ddlrepl::subscription {

// The server ignores the position of a table that is ready, so four impossible ones carry a note.
constexpr XLogRecPtr kAwaited = 1;     // the bridge: the publisher did not list it, and no event has come since
constexpr XLogRecPtr kReleased = 2;    // the table has left the publication, and its rows are stale
constexpr XLogRecPtr kCopyWanted = 3;  // the table is to be emptied and copied, at the first commit that allows it
constexpr XLogRecPtr kMixed = 4;       // like kReleased, but some of the rows may be this node's own
constexpr XLogRecPtr kLastNote = kMixed;

struct Following {
  char state = SUBREL_STATE_UNKNOWN;
  XLogRecPtr position = InvalidXLogRecPtr;

  bool registered() const { return state != SUBREL_STATE_UNKNOWN; }
  bool released() const { return state == SUBREL_STATE_READY && (position == kReleased || position == kMixed); }
  bool active() const { return registered() && !released(); }
  bool awaits_copy() const { return registered() && (state != SUBREL_STATE_READY || position == kCopyWanted); }
};

constexpr Following kReady{SUBREL_STATE_READY};

Following following(Oid subscription, Oid table);
void set_following(Oid subscription, Oid table, const Following& following);  // an unknown state removes the table
std::map<Oid, Following> followed_tables(Oid subscription, bool only_unready = false);

// The other subscriptions that write to a table.
std::vector<Oid> other_followers(Oid subscription, Oid table);

// Empties a table, and its partitions, of rows that the subscription is about to bring again.
void empty_for(const Subscription& subscription, Oid table);
void empty_only(const Subscription& subscription, Oid table);  // It leaves the partitions alone.

// The end, in the publisher's WAL, of the last transaction that the subscription has committed.
XLogRecPtr progress_of(Oid subscription);

std::string subscription_name(Oid subscription);
core::Strings publications_of(const Subscription& subscription);

// The subscription that this worker serves.
const Subscription& my_subscription();

}  // namespace ddlrepl::subscription
