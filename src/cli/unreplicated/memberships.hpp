// Memberships in roles, which have more options and several grantors from PostgreSQL 16 on.
#pragma once

#include <set>

#include "cli/mappings.hpp"
#include "cli/unreplicated/mirror.hpp"

namespace ddlrepl::cli {

struct RolePlan {
  std::set<std::string> mirrored{};     // They are to be as on the source, and exist by the time the script runs.
  std::set<std::string> untouchable{};  // Memberships of these, and in these, stay as they are.
};

// A role that is not mirrored only gains memberships. Every role keeps those in roles that the source does not have.
MirrorScript mirror_memberships(Connection& source, Connection& target, const NameMappings& mappings,
                                const RolePlan& plan);

}  // namespace ddlrepl::cli
