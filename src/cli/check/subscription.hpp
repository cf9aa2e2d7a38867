// Checks of a subscriber that is already running.
#pragma once

#include "cli/catch_up.hpp"
#include "cli/findings.hpp"

namespace ddlrepl::cli::check {

// Whether the subscriptions are at work, and the subscriber has what the publisher's objects need.
void subscriptions_follow(Findings& findings, Connection& publisher, Connection& subscriber,
                          const std::vector<SubscriptionLink>& links);

}  // namespace ddlrepl::cli::check
