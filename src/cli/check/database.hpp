// Checks of what a database holds, and of who uses it, that replication will not follow.
#pragma once

#include "cli/findings.hpp"
#include "cli/scope.hpp"

namespace ddlrepl::cli::check {

// Tables without a key, which reject UPDATE and DELETE once they are published, or replicate them slowly.
// `unchangeable` is the severity of the former.
void keyless_tables(Findings& findings, Connection& publisher, const PublicationScope& scope, Severity unchangeable);

// Unlogged tables, large objects and user mappings.
void unreplicated_objects(Findings& findings, Connection& publisher, const PublicationScope& scope);

// Each role, as "role alice", that has session_preload_libraries of its own without ddlrepl.
Strings roles_without_library(Connection& server);

// Sessions and roles whose statements ddlrepl does not see.
void uncaptured_sessions(Findings& findings, Connection& publisher);

}  // namespace ddlrepl::cli::check
