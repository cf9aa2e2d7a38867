// Statements that a newer server refuses, or understands in another way than the publisher's version did.
#pragma once

#include "statements/operations.hpp"

namespace ddlrepl::statements {

// Has `replay.run` run the statement so that it does here what it did on the publisher. It may edit the tree.
void run_as_publisher_did(Node* tree, const Replay& replay);

}  // namespace ddlrepl::statements
