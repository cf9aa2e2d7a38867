// Tells which publications have nothing to do with a table or a schema, without a search for each of them.
#pragma once

#include "pg/error.hpp"

namespace ddlrepl::pg::compat {

bool is_lister_of_schema(Oid publication, Oid schema);

// Whether it has an entry for the table, for one of its ancestors, or for the schema of any of them.
bool is_lister_of_table(Oid publication, Oid table);

}  // namespace ddlrepl::pg::compat
