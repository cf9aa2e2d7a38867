// An event that reconciles roles says what state the publisher has, and may meet any state here.
#pragma once

#include "core/event.hpp"
#include "pg/error.hpp"

namespace ddlrepl::replay {

// Looks at a statement about roles that has this node's names, and may edit it. Returns false if it is not to run.
// Fails if it would change a role that is this node's own, unless the DBA has approved the event.
bool fit_to_present_roles(Node* tree, const core::Event& event, bool is_approved);

}  // namespace ddlrepl::replay
