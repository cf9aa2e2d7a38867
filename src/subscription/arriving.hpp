// Lets ddlrepl change or drop the rows that arrive in a table, until the window is closed.
#pragma once

#include "pg/error.hpp"

extern "C" {
#include "executor/tuptable.h"
}

namespace ddlrepl::subscription {

// Returns the row to store, or null to drop it.
using RowHandler = std::function<HeapTuple(HeapTuple row, TupleTableSlot* slot)>;

// The table must store rows itself.
void handle_arriving_rows(Oid table, RowHandler handler);

}  // namespace ddlrepl::subscription
