// A table that has become unlogged keeps its rows here, and they go stale. They must not fail a statement that the
// publisher's rows have passed.
#pragma once

#include "pg/error.hpp"

namespace ddlrepl::subscription {

// If stale rows of one of these tables make `run` fail, this empties that table and calls it again.
void run_past_stale_rows(const std::vector<Oid>& tables, const std::function<void()>& run);

// The same for the tables whose rows a statement may read. `run` is called with the statement.
void run_past_stale_rows(Node* statement, const std::function<void(Node*)>& run);

}  // namespace ddlrepl::subscription
