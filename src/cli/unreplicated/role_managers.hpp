// Before PostgreSQL 16, CREATEROLE lets a role manage every role but the superusers. Later versions ask for the ADMIN
// option on each.
#pragma once

#include "cli/mappings.hpp"
#include "cli/unreplicated/mirror.hpp"

namespace ddlrepl::cli {

// Gives that option alone, without the role's privileges, as the server gives it to the creator of a role.
MirrorScript keep_role_management(Connection& source, Connection& target, const NameMappings& mappings);

// Names the rights that cannot be kept so.
std::vector<Problem> lost_role_management(Connection& source, Connection& target);

}  // namespace ddlrepl::cli
