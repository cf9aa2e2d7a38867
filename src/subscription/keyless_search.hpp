// In a table without a key, a worker looks for a row that is equal in every column, and drops the change if it finds
// none. Left to itself, it misses rows in these ways:
//
// - It expects a null in a column that only this subscriber has.
// - From PostgreSQL 16 on it may search an index. It expects nulls in its generated columns too, and does not ask
//   whether the index is valid.
// - From 17 on that may be a hash index, which has no entry for a null.
//
// So for the length of such a search, the table and its indexes get other access methods in this process's cache.
#pragma once

namespace ddlrepl::subscription {

void mend_keyless_searches();  // when the library is loaded

}  // namespace ddlrepl::subscription
