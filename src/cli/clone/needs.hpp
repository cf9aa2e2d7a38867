// The objects that a clone takes, and what they need of the subscriber's server.
#pragma once

#include "cli/clone/contents.hpp"
#include "cli/diff/ignore.hpp"
#include "cli/mappings.hpp"
#include "cli/scope.hpp"

namespace ddlrepl::cli::clone {

// The objects of a partial scope, without the tables and schemas that they merely depend on.
std::set<ObjectId> objects_in(Connection& publisher, const PublicationScope& scope);

// The foreign keys that lead out of a partial scope. The rows that they refer to are not copied.
std::vector<ResultRow> outward_keys(Connection& publisher, const PublicationScope& scope);  // OID, description

// The kind and name of each role, extension and tablespace that they need; that the whole database does, without them.
std::vector<ResultRow> needed_global_objects(Connection& publisher, const std::optional<std::set<ObjectId>>& objects);

enum class Roles { must_exist, are_created };

// The roles, extensions and tablespaces that the subscriber lacks; for the whole database, without `objects`.
std::vector<Problem> unmet_needs(Connection& publisher, Connection& subscriber,
                                 const std::optional<std::set<ObjectId>>& objects, Roles roles,
                                 const NameMappings& mappings, const diff::IgnorePatterns* ignored = nullptr);

// The roles that Babelfish's pg_dumpall copies, or that every Babelfish server has.
Strings babelfish_roles(Connection& connection);

}  // namespace ddlrepl::cli::clone
