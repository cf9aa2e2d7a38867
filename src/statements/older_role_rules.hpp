// Before PostgreSQL 16, CREATEROLE covers every role but the superusers, a membership has no grantor that matters, and
// the member says whether it inherits.
#pragma once

#include "statements/operations.hpp"

namespace ddlrepl::statements {

// Runs a statement about roles from such a publisher on a later server.
void run_under_older_role_rules(Node* tree, const Replay& replay);

}  // namespace ddlrepl::statements
