// In a table without a key, a worker looks for a row that is equal in every column. It expects a null in one that only
// this subscriber has, so it would miss each row that has a value there, and would drop the change.
#pragma once

#include "core/failure.hpp"
#include "pg/error.hpp"

namespace ddlrepl::subscription {

// Makes those columns look null to the search. Call it when the library is loaded.
void search_without_own_columns();

// No trigger can load the library before a search. So without preloading, the status tells of such a table.
std::optional<core::Failure> find_table_that_may_miss_changes(Oid subscription);

}  // namespace ddlrepl::subscription
