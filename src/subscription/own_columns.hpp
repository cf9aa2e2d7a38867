// Keeps the values of the columns that only this subscriber fills, while the publisher sends a table's rows again.
#pragma once

#include "core/table_change.hpp"
#include "pg/error.hpp"

namespace ddlrepl::subscription {

// The columns by which the table's rows are known again when they arrive: a unique key that the statement has left
// alone, or else all columns that it has left alone.
core::Strings lasting_key(const core::TableChange& change, Oid table);

// Call this before the table is emptied; it must store rows itself. Each row that arrives until the window is closed
// gets the values of the row that had its key.
void keep_own_columns(const core::TableChange& change, Oid table);

}  // namespace ddlrepl::subscription
