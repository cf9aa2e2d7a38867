// Roles belong to the cluster, and any of its databases can change them. So their state is compared, and no statement
// is relied on. A role that is mapped to another is not copied, and its stand-in only gains its memberships.
#pragma once

#include "cli/mappings.hpp"
#include "cli/unreplicated/mirror.hpp"

namespace ddlrepl::cli {

// Makes the roles that the target lacks, with their passwords, comments and settings, and adds the memberships and the
// privileges on parameters that it lacks. A role that the target has already keeps its own attributes.
MirrorScript add_roles(Connection& source, Connection& target, const NameMappings& mappings);

// Also makes the roles that both have alike, and disables or drops those that the source has lost. It spares the roles
// on which the target's server depends: the one that initdb made, those of this session and of replication, and
// `also_spared`. One script may not be enough, so repeat it until it is empty.
MirrorScript mirror_roles(Connection& source, Connection& target, const NameMappings& mappings,
                          const Strings& also_spared = {});

// Those of the source's roles that keep their names on the target.
Strings unmapped_roles(Connection& source, const NameMappings& mappings);

// Records on the target that those of these roles that it has are the publisher's, and not its own.
void note_copied_roles(Connection& target, const Strings& roles);

// The roles that have been recorded so.
Strings copied_roles(Connection& target);

}  // namespace ddlrepl::cli
