// Work that touches only the session's temporary tables. T-SQL needs them to read: for table variables, for most
// functions that return a table, and in system procedures such as sp_who.
#pragma once

#include "pg/hooks.hpp"

namespace ddlrepl::fence {

// These are false in a session whose dialect has no such need.
bool is_temporary_work(Node* statement);
bool is_temporary_work(const PlannedStmt* plan);

}  // namespace ddlrepl::fence
