// The same query may give a view other columns on another major version.
#pragma once

#include "statements/rewrite.hpp"

namespace ddlrepl::statements {

// Spells out each * that takes in a catalog, an extension's relation or a function's row, and names each column that
// versions name differently. `query` is a part of the statement's tree, analyzed or not.
void spell_out_view_columns(Node* query, Rewrite& rewrite);

}  // namespace ddlrepl::statements
