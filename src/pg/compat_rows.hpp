// What differs between versions of PostgreSQL in a table's files and constraints, and in what a publication says of it.
#pragma once

#include "core/names.hpp"
#include "pg/error.hpp"

struct PgStat_TableStatus;

namespace ddlrepl::pg::compat {

Oid counted_table(const PgStat_TableStatus* counts);

// From 18 on, NOT NULL is a constraint with a name, which may be NOT VALID.
std::optional<AttrNumber> column_of_not_null_constraint(Oid table, const char* constraint);
bool is_never_null(const FormData_pg_attribute& column);

bool has_nulls_not_distinct(const FormData_pg_index& index);

const char* altered_constraint(const AlterTableCmd* command);  // the name after ALTER CONSTRAINT

bool sets_expression(const AlterTableCmd* command);  // of a generated column, which is possible from 17 on

// What a publication's own entry for a table leaves out.
struct Listing {
  core::Strings columns{};           // empty if there is no column list
  core::Strings filtered_columns{};  // those that the row filter reads
  std::string filter{};              // the row filter's tree, as the catalog holds it
};

Listing listing_of(Oid publication, Oid table);

// The tables and columns for which the plan needs the SELECT privilege. Column zero stands for a whole row.
std::vector<std::pair<Oid, AttrNumber>> columns_read_by(const PlannedStmt* plan);

// The publication and the table of a row in pg_publication_rel.
std::pair<Oid, Oid> listed_by(Oid listing);

bool publishes_generated_columns(Oid publication);

// A plain server call: guard it. It visits the query's expressions, its subqueries and the entries of its range table.
bool walk_query(Query* query, bool (*visit)(Node*, void*), void* context);

}  // namespace ddlrepl::pg::compat
