// A worker finds a row of a table without a key by equality, and 1.0 equals 1.00. This makes it find the identical row.
#pragma once

#include "pg/error.hpp"

extern "C" {
#include "executor/tuptable.h"
}

namespace ddlrepl::subscription {

void match_identical_rows();  // when the library is loaded

// Whether the table has a row that is equal to this one, and not identical.
bool has_equal_row(Oid table, TupleTableSlot* row);

}  // namespace ddlrepl::subscription
