// Whether the follower's slot still holds all that it has yet to apply.
#pragma once

#include "cli/follow/state.hpp"

namespace ddlrepl::cli::follow {

// The publisher tells a slot from an earlier one of the same name by this.
std::string token_of_slot(Connection& publisher, const std::string& slot);

// What shows that changes have been missed, if anything does. After ddlrepl.clear_gap, the follower takes the slot as
// it is.
std::optional<Problem> find_gap(Connection& publisher, Connection& subscriber, Follower& follower);

}  // namespace ddlrepl::cli::follow
