// For each kind of object, the SQL that lists it with the properties that must agree.
#pragma once

#include "cli/options.hpp"

namespace ddlrepl::cli::diff {

struct ServerVersions {
  int oldest;  // of the two servers: what it does not know of is not compared
  bool same;   // both have one major version
  bool babelfish;
};

// A session may hold a JSON object in each of these settings. The queries then give roles and tablespaces its names.
constexpr const char* kRoleNames = "ddlrepl_diff.roles";
constexpr const char* kTablespaceNames = "ddlrepl_diff.tablespaces";

// Each query gives an object's type, identity and schema, the relation that it belongs to, another relation without
// which it is not replicated, and then its properties.
constexpr std::size_t kFixedColumns = 5;
Strings object_queries(const ServerVersions& versions, bool tracks_suspended);

}  // namespace ddlrepl::cli::diff
