// What a switchover waits for, and how it tells who was in the way.
#pragma once

#include "cli/catch_up.hpp"
#include "cli/switchover/nodes.hpp"

namespace ddlrepl::cli::switchover {

using Duration = Clock::duration;

// Waits for the transactions that are writing now, and not for those that begin later. It holds nobody up.
void wait_for_open_writers(Connection& old_primary);

// Waits until the subscriber has applied all that the old primary has committed. Returns whether it has within `limit`.
// Fails if a probe does not come with it.
bool wait_for_subscriber(SwitchoverNodes& nodes, const SubscriptionLink& link, Duration limit = Duration::max());

// Waits until the subscriber is only a moment behind, or no longer gains on the publisher.
void wait_for_small_lag(SwitchoverNodes& nodes, const SubscriptionLink& link);

// A sentence for each long transaction on the old primary, and for whatever blocks the subscription or this command.
Strings describe_obstacles(const Endpoint& old_endpoint, const Endpoint& new_endpoint);

}  // namespace ddlrepl::cli::switchover
