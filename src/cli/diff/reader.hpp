// Reads a database into the model of a schema, over libpq.
#pragma once

#include "cli/connection.hpp"
#include "core/object_kinds.hpp"

namespace ddlrepl::cli::diff {

// A session may hold a JSON object in each of these settings. Roles and tablespaces are then read under its names.
constexpr const char* kRoleNames = "ddlrepl_diff.roles";
constexpr const char* kTablespaceNames = "ddlrepl_diff.tablespaces";

struct Reading {
  int other_major;  // of the server to compare with; what only one of the two can have is not read
  core::Use use = core::kForDiff;
  bool is_pretty = true;  // SQL has no needless parentheses, and so reads the same after it has been through pg_dump.
  bool tracks_suspended = false;
  bool is_babelfish = false;
  Strings keywords{};  // those that only one of the two servers has

  // It is given an object's name, where it belongs, and another relation without which it is not replicated.
  std::function<bool(const core::ObjectName&, const core::SchemaObject&, const std::string&)> wants{};

  // A name such as json is printed in quotes, and the type of that name without its schema, only by the versions in
  // which it is a keyword. This takes out such differences of spelling.
  std::string respelled(std::string text) const;
};

// The SQL for a property of the catalog's row that has the alias `o`.
std::string sql_for(const core::Source& source, const Connection& connection, const Reading& reading);

core::Schema read_schema(Connection& connection, const Reading& reading);

}  // namespace ddlrepl::cli::diff
