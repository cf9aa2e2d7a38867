// Clones the publisher into a subscriber that has no superuser, from the same source as ddlrepl clone.
#pragma once

#include "cli/follow/session.hpp"
#include "cli/follow/state.hpp"

namespace ddlrepl::cli::follow {

// It first removes what an earlier attempt has left. Afterwards the follower has its slot and its position. Returns a
// line for the user.
std::string make_first_copy(const Follower& follower, const Endpoint& publisher, const Endpoint& subscriber,
                            Session& target, CommandOptions options);

}  // namespace ddlrepl::cli::follow
