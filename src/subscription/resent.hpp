// Receives the rows of a table that the publisher sends again.
#pragma once

#include "core/event.hpp"
#include "pg/error.hpp"

namespace ddlrepl::subscription {

// Call this before the event's statement runs, if the table is here by then.
void before_rows_are_resent(const core::TableChange& change, Oid table);

// Call this after the statement. The rows arrive next, until the window is closed.
void await_resent_rows(const core::TableChange& change, Oid table);

}  // namespace ddlrepl::subscription
