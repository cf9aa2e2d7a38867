// What can tell a table's rows apart.
#pragma once

#include "core/names.hpp"
#include "pg/error.hpp"

namespace ddlrepl::catalog {

// A valid unique index on plain NOT NULL columns that is checked at once, and so could be a replica identity.
struct UniqueKey {
  Oid index;
  core::Strings columns{};
  bool is_primary = false;
  bool is_inherited = false;  // It is a partition of an index of the partitioned table.
};

// The best comes first. The order is the same on each node, and for a partitioned table and its partitions.
std::vector<UniqueKey> unique_keys(Oid table);

core::Strings columns_of_key(const FormData_pg_index& index);

// Those that decide which of the table's partitions a row belongs in, also by way of an expression.
core::Strings partition_key_columns(Oid partitioned_table);

// The name of a column whose type has no equality operator; empty if there is none.
std::string column_without_equality(Oid table);

// Whether two of its values can be equal without being identical, such as 1.0 and 1.00.
bool has_loose_equality(const FormData_pg_attribute& column);

// The values of such a column are not sent, so the index cannot identify a row.
bool has_generated_column(const FormData_pg_index& index);

}  // namespace ddlrepl::catalog
