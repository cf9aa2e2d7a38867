// From PostgreSQL 17 on, a worker may search a table without a key through a hash index. Such an index has no entry for
// a null, so the worker would not find that row, and would drop the change.
#pragma once

#include "pg/error.hpp"

extern "C" {
#include "executor/tuptable.h"
}

namespace ddlrepl::subscription {

// Makes such a search go through the whole table. Call it when the library is loaded.
void find_rows_beside_hash_indexes();

// No trigger can load the library before a search. So without preloading, such a row must not be stored, nor be there.
void refuse_row_that_hash_index_hides(Oid table, TupleTableSlot* row);
std::optional<pg::Message> find_row_that_hash_index_hides(const std::vector<Oid>& tables);

}  // namespace ddlrepl::subscription
