// What differs between versions in filtering and storing rows. These are plain server calls: guard them.
#pragma once

#include "pg/server.hpp"

extern "C" {
#include "executor/executor.h"
}

namespace ddlrepl::pg::compat {

// The condition under which a publication sends the rows that it publishes under this table's name, or null.
Expr* row_filter(Oid publication, Relation table);

// Makes the table the only one in the executor's range table.
void set_range_table(EState* state, Relation table);

TupleConversionMap* map_from_root(ResultRelInfo* partition, EState* state);  // null if the rows are alike

}  // namespace ddlrepl::pg::compat
