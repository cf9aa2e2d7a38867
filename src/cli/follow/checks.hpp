// What has to be right for ddlrepl follow. None of these checks changes anything.
#pragma once

#include "cli/endpoint.hpp"
#include "cli/findings.hpp"
#include "cli/scope.hpp"

namespace ddlrepl::cli::follow {

// For a follower that has its first copy, only what the subscriber's role needs is checked.
void check_before_following(Findings& findings, CommandOptions options, const Endpoint& publisher,
                            const Endpoint& subscriber);

// Whether the subscriber is one for a follower, since its role could not run ddlrepl clone.
bool needs_follower(Connection& subscriber);

// The roles that the objects of the scope name.
Strings needed_roles(Connection& publisher, const PublicationScope& scope);

}  // namespace ddlrepl::cli::follow
