// The database itself, and where pg_cron's jobs connect to.
#pragma once

#include "cli/mappings.hpp"
#include "cli/unreplicated/mirror.hpp"

namespace ddlrepl::cli {

// Gives the target's database the source's owner, privileges, connection limit and comment. What the target's own roles
// have been granted stays. The source's roles must exist by the time the script runs.
MirrorScript mirror_database(Connection& source, Connection& target, const NameMappings& mappings);

// Points the jobs that connect to the source's own server, or run in its database, at the target's.
MirrorScript mirror_job_addresses(Connection& source, Connection& target, const NameMappings& mappings,
                                  const std::string& source_host);

}  // namespace ddlrepl::cli
