// Receives the rows of tables that come in events.
#pragma once

#include "core/event.hpp"
#include "pg/error.hpp"

namespace ddlrepl::subscription {

// The table has been emptied, and its rows arrive next. They are no news to this node's other consumers either, so
// logical decoding will not see them.
void expect_table_rows(Oid table);

// This node has computed the values itself, so the rows that arrive until the window is closed are dropped.
void ignore_table_rows();

// Returns the expected tables that have got their first rows. Those have to be sent on to this node's own subscribers.
std::vector<Oid> store_table_rows(const core::TableRows& rows);

}  // namespace ddlrepl::subscription
