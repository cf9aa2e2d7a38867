// Gives a subscriber the publisher's roles, as far as a role that is no superuser can.
#pragma once

#include "cli/mappings.hpp"
#include "cli/unreplicated/mirror.hpp"

namespace ddlrepl::cli::follow {

// Creates those of these roles that are missing, and makes the session's role a member of each, so that it can act as
// them. Only `with_logins` do they get LOGIN, their passwords and the other attributes.
MirrorScript create_roles(Connection& source, Connection& target, const NameMappings& mappings, const Strings& roles,
                          bool with_logins);

// For a switchover: the same for all roles, and those that the subscriber has are made like the publisher's too. What
// cannot be carried gets a warning. Passwords cannot be read on the subscriber, so the script is never empty.
MirrorScript carry_roles(Connection& source, Connection& target, const NameMappings& mappings);

}  // namespace ddlrepl::cli::follow
