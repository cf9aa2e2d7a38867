// Checks of a subscriber that is already running.
#pragma once

#include "cli/catch_up.hpp"
#include "cli/findings.hpp"

namespace ddlrepl::cli::check {

// Whether the subscriptions are at work, and bring a probe within so many seconds.
void links_hold(Findings& findings, Connection& publisher, Connection& subscriber,
                const std::vector<SubscriptionLink>& links, int seconds);

// The publisher's slots that have been invalidated, but for those of `links`, whose status tells of them.
void lost_slots(Findings& findings, Connection& publisher, const std::vector<SubscriptionLink>& links);

void logins_are_the_same(Findings& findings, Connection& publisher, Connection& subscriber,
                         const std::vector<SubscriptionLink>& links);

// Whether the subscriptions are set up well and have missed nothing, and the subscriber has what the publisher's
// objects need.
void subscriptions_follow(Findings& findings, Connection& publisher, Connection& subscriber,
                          const std::vector<SubscriptionLink>& links);

}  // namespace ddlrepl::cli::check
