// Receives the rows of tables that the publisher sends again, and checks the values that this node has computed.
#pragma once

#include "core/event.hpp"
#include "pg/error.hpp"

namespace ddlrepl::subscription {

// Whether this node will compute a statement's values itself and drop the rows that follow it. The publisher allows
// that where it only doubts the values. It is done if replacing the rows would lose some, or is not permitted.
bool computes_values_itself(const std::vector<core::TableChange>& changes);

// Call this before the event's statement runs, if the table is here by then.
void before_rows_are_resent(const core::TableChange& change, Oid table);

// Call one of these two after the statement. The rows arrive next, until the window is closed.
void await_resent_rows(const core::TableChange& change, Oid table);
void drop_resent_rows(Oid table);

void verify_checksums(const core::RowsEnd& end);

}  // namespace ddlrepl::subscription
