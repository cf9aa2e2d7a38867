// Waiting until a subscriber has applied what its publisher has committed.
#pragma once

#include "cli/link.hpp"

namespace ddlrepl::cli {

// A position in the publisher's WAL that lies after all that has been committed so far.
std::string position_to_reach(Connection& publisher);

// Whether the subscription has applied the publisher's WAL up to `position`. Fails if it is disabled.
bool has_reached(Connection& publisher, Connection& subscriber, const SubscriptionLink& subscription,
                 const std::string& position);

// Fails when a subscription is disabled or blocked, or the time is up.
void catch_up(Connection& publisher, Connection& subscriber, const std::vector<SubscriptionLink>& subscriptions,
              int seconds);

// Waits until the subscriber has built the indexes in its queue. Fails when a build has failed, or the time is up.
void wait_for_index_builds(Connection& subscriber, int seconds);

// Like catch_up, for a short wait. Returns whether they have caught up in time.
bool catches_up_within(Connection& publisher, Connection& subscriber,
                       const std::vector<SubscriptionLink>& subscriptions, Clock::duration limit);

}  // namespace ddlrepl::cli
