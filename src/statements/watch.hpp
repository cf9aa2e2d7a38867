// Tells the follower of a statement's changes what the server will not report by itself.
#pragma once

#include "catalog/changes.hpp"

namespace ddlrepl::statements {

// Call this before the statement runs.
void watch_changes(Node* tree, catalog::Changes& changes);

}  // namespace ddlrepl::statements
