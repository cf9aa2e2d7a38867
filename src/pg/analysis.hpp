// Analysing a statement that has variables, as a procedural language does.
#pragma once

#include "pg/error.hpp"

namespace ddlrepl::pg {

// `resolve` is asked first about each column's name, and gives null for one that is no variable. No extension's hook
// sees the statement before or after.
Query* analyze_with_variables(Node* statement, const char* source, Node* (*resolve)(ParseState*, ColumnRef*));

}  // namespace ddlrepl::pg
