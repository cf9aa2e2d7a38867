// What a set of publications covers, read from the publisher in the caller's snapshot.
#pragma once

#include <set>

#include "cli/connection.hpp"

namespace ddlrepl::cli {

// The names of schemas and relations here are ready for SQL; those of columns are not quoted.

// A table that holds published rows.
struct Table {
  std::string oid;
  std::string name;
  Names columns;    // the published ones, but for generated columns
  Names generated;  // those that the subscriber can compute from them
  Names left_out;   // by a column list
  std::string filter;
  long long bytes = 0;
  bool has_variant = false;  // Babelfish's sql_variant, whose text does not tell its type

  std::string where() const { return filter.empty() ? "" : " WHERE " + filter; }
};

struct Scope {
  bool everything = false;
  std::set<std::string> schemas;
  std::map<std::string, std::string> relations;  // name -> oid: the listed tables and all in the schemas
  Names published;                               // the names that rows are sent under
  std::vector<Table> tables;
};

// The publications must exist.
Scope read_scope(Connection& publisher, const Names& publications);

// All that a publication FOR ALL TABLES would cover.
Scope read_whole_database(Connection& publisher);

Names missing_publications(Connection& publisher, const Names& publications);
bool has_extension(Connection& connection, const std::string& name);
inline bool is_babelfish(Connection& connection) { return has_extension(connection, "babelfishpg_tsql"); }

}  // namespace ddlrepl::cli
