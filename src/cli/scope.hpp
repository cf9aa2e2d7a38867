// What a set of publications covers, read from the publisher in the caller's snapshot.
#pragma once

#include <set>

#include "cli/connection.hpp"

namespace ddlrepl::cli {

// The names of schemas and relations here are ready for SQL; those of columns are not quoted.

// A table that holds published rows.
struct PublishedTable {
  std::string oid;
  std::string name;
  Strings columns{};         // the published columns, except generated ones
  Strings generated{};       // generated columns that the subscriber can compute from `columns`
  Strings left_out{};        // the columns that a column list leaves out
  std::string rowversion{};  // the one of `columns` that is a ROWVERSION, which only a translation has
  std::string filter{};
  long long bytes = 0;
  bool has_variant = false;  // Babelfish's sql_variant, whose text does not tell its type
  bool is_materialized_view = false;
  bool is_translated = false;  // Its values go from Babelfish to stock PostgreSQL.

  std::string where() const { return filter.empty() ? "" : " WHERE " + filter; }
};

struct PublicationScope {
  Strings publications;
  bool everything = false;
  bool is_translated = false;
  std::set<std::string> schemas;
  std::map<std::string, std::string> relations;  // name -> oid: the listed tables and all in the schemas
  Strings published;                             // the names that rows are sent under
  std::vector<PublishedTable> tables;

  // Whether an object is in scope that lies in this schema, and is or belongs to this relation. Either may be empty.
  bool covers(const std::string& schema, const std::string& relation) const;

  bool has_partial_tables() const;  // with a row filter or a column list
};

// The publications must exist.
PublicationScope read_scope(Connection& publisher, const Strings& publications);

// All that a publication FOR ALL TABLES would cover.
PublicationScope read_whole_database(Connection& publisher);

// Those of the user, and not ddlrepl's or Babelfish's own.
Strings unlogged_tables(Connection& connection);

// Adds those of them that are in the scope to its tables, for a comparison of their rows.
void add_unlogged_tables(Connection& publisher, PublicationScope& scope);

// The materialized views that are populated.
std::vector<PublishedTable> read_filled_views(Connection& publisher);

// Adds those of them that are in the scope to its tables, likewise.
void add_materialized_views(Connection& publisher, PublicationScope& scope);

// Whether the installed version of the extension has such a table. Unlike to_regclass, it needs no privilege.
bool has_ddlrepl_table(Connection& connection, const std::string& name);

// Whether the database can have triggers and jobs that ddlrepl has suspended because it is a subscriber.
inline bool tracks_suspended(Connection& connection) { return has_ddlrepl_table(connection, "suspended"); }

constexpr const char* kTablespaceOfDatabase =
    "SELECT spcname FROM pg_database JOIN pg_tablespace t ON t.oid = dattablespace WHERE datname = current_database()";

// Whether one of the publications feeds stock PostgreSQL from Babelfish.
bool translates(Connection& publisher, const Strings& publications);

// Makes Babelfish print binary values in a form that bytea reads, until the transaction ends.
constexpr const char* kPrintBinaryAsBytea = "SET LOCAL bytea_output = escape";

Strings missing_publications(Connection& publisher, const Strings& publications);
bool has_extension(Connection& connection, const std::string& name);
inline bool is_babelfish(Connection& connection) { return has_extension(connection, "babelfishpg_tsql"); }

}  // namespace ddlrepl::cli
