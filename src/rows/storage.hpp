// Whole-table operations that fire no trigger, check no foreign key and heed no row security.
#pragma once

#include "pg/relations.hpp"

extern "C" {
#include "executor/tuptable.h"
}

namespace ddlrepl::rows {

// Calls `visit` for each committed row and each of this transaction's own, until it returns false. What `visit`
// allocates from the server is freed after each row.
void for_each_row(const pg::OpenRelation& table, const std::function<bool(TupleTableSlot*)>& visit);

// The table, and its partitions at any depth.
std::vector<Oid> with_partitions(Oid table);

// The tables that store this one's rows: its partitions, or else itself. Children by inheritance have their own.
std::vector<Oid> storing_tables(Oid table);

bool has_rows(Oid table);
bool stores_rows(Oid table);  // itself or in its partitions
int64 count_rows(Oid table);  // with those of its partitions

// The size of the table's own file and of its TOAST table. It reads no row.
int64 stored_bytes(Oid table);

// Removes the table's own rows. Logical decoding sees nothing of it.
void empty_table(Oid table);

}  // namespace ddlrepl::rows
