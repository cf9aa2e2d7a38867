// What a statement does to objects that it does not name, where that differs between major versions.
#pragma once

#include "statements/operations.hpp"

namespace ddlrepl::statements {

// Has `replay.run` run the statement, and leaves those objects as the publisher's version did.
void run_with_publishers_side_effects(Node* tree, const Replay& replay);

}  // namespace ddlrepl::statements
