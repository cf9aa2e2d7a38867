// What differs in a switchover to a subscriber that ddlrepl follow feeds.
#pragma once

#include "cli/options.hpp"
#include "cli/switchover/nodes.hpp"

namespace ddlrepl::cli::switchover {

// Fails unless it can become the primary. It has to be a copy of this one publisher, and the options must need no
// extension there.
void check_follower(Connection& subscriber, const CommandOptions& options);

// Fails unless the follower has no gap, and brings the rows of all of these tables.
void require_sound_follower(Connection& subscriber, const std::string& name, const Strings& tables);

// In the new primary's open transaction. Once that has committed, the follower applies nothing more, and exits.
void end_follower(Connection& new_primary, const std::string& name);

}  // namespace ddlrepl::cli::switchover
