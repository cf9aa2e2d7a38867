// What differs between versions of PostgreSQL in constraints and generated columns.
#pragma once

#include "pg/error.hpp"

namespace ddlrepl::pg::compat {

// From 18 on, NOT NULL is a constraint with a name, which may be NOT VALID.
std::optional<AttrNumber> column_of_not_null_constraint(Oid table, const char* constraint);
bool is_never_null(const FormData_pg_attribute& column);

bool has_nulls_not_distinct(const FormData_pg_index& index);

bool sets_expression(const AlterTableCmd* command);  // of a generated column, which is possible from 17 on

}  // namespace ddlrepl::pg::compat
