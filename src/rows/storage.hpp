// Whole-table operations that fire no trigger and check no foreign key.
#pragma once

#include "pg/error.hpp"

namespace ddlrepl::rows {

bool has_rows(Oid table);

// Removes the table's own rows. Logical decoding sees nothing of it.
void empty_table(Oid table);

// Writes the table again, so that logical decoding sees each row as an insert. Returns how many there are.
uint64 reinsert_rows(Oid table);

}  // namespace ddlrepl::rows
