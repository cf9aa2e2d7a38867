// ADD COLUMN takes over a column that is here already, under IF NOT EXISTS or in a child table. That may be one whose
// DROP was skipped, with values that the publisher's new column never had.
#pragma once

#include "core/event.hpp"
#include "pg/error.hpp"

namespace ddlrepl::replay {

// Call this before the statement runs. It fails unless each such column holds what the publisher's rows have got.
void require_no_old_values(const Node* tree, const core::Context& context);

}  // namespace ddlrepl::replay
