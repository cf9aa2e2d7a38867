// Receives the rows of a materialized view.
#pragma once

#include "core/event.hpp"
#include "pg/error.hpp"

namespace ddlrepl::subscription {

// Call this after the statement has left the view empty. The rows arrive next, until the window is closed.
void await_view_rows(const core::QualifiedName& view);

// Returns the view, or InvalidOid if the rows are dropped because this worker has not run the statement.
Oid store_view_rows(const core::ViewRows& rows);

// Whether a view's rows are awaited, and this node's own subscribers may see them. If not, those fill it themselves.
bool passes_view_rows_on();

}  // namespace ddlrepl::subscription
