// A table that has become unlogged keeps its rows here, and they go stale. They must not fail a statement that the
// publisher's rows have passed.
#pragma once

#include "pg/error.hpp"

namespace ddlrepl::subscription {

// Calls `run` with the statement. If stale rows make that fail, empties their table and calls it again.
void run_past_stale_rows(Node* statement, const std::function<void(Node*)>& run);

}  // namespace ddlrepl::subscription
