// Waiting until a subscriber has applied what its publisher has committed.
#pragma once

#include "cli/connection.hpp"

namespace ddlrepl::cli::diff {

struct Subscription {
  std::string name;
  std::string slot;
  Strings publications;
};

// Those of the subscriber's that read a slot of this publisher, and any of `publications` if there are some.
std::vector<Subscription> find_subscriptions(Connection& publisher, Connection& subscriber,
                                             const Strings& publications);

// Fails when one is disabled or blocked, or the time is up.
void catch_up(Connection& publisher, Connection& subscriber, const std::vector<Subscription>& subscriptions,
              int seconds);

}  // namespace ddlrepl::cli::diff
