// This database's subscriptions, as far as both capture and replay need them.
#pragma once

#include "pg/error.hpp"

namespace ddlrepl::subscription {

std::vector<Oid> subscriptions_here();

// Changes the subscription's row. ALTER SUBSCRIPTION would wait for its prepared transactions, and show a connection
// string in the context of an error.
void set_subscription_column(Oid subscription, int column, Datum value);

// With origin = none an event does not come back, so it cannot make the subscriptions of the opposite direction
// follow its new table. This does.
void follow_from_peers(Oid table);

}  // namespace ddlrepl::subscription
