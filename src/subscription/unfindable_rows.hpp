// No trigger can load the library before a search. So without preloading, a worker may miss rows in the ways that
// keyless_search.hpp lists. Where the publisher's own indexes are the cause, it stops before that can happen. The
// subscriber's columns and invalid indexes come about without the worker, and so the status tells of them.
#pragma once

#include "core/failure.hpp"
#include "pg/error.hpp"

extern "C" {
#include "executor/tuptable.h"
}

namespace ddlrepl::subscription {

void refuse_unfindable_row(Oid table, TupleTableSlot* row);
std::optional<pg::Message> find_unfindable_rows(const std::vector<Oid>& tables);

// Whether a worker could be misled by an index of the table that is still being built.
bool needs_finished_indexes(Oid table);

std::optional<core::Failure> find_table_that_may_miss_changes(Oid subscription);

}  // namespace ddlrepl::subscription
