// The server inlines the SQL functions in a table's indexes when it first plans a query on the table. Some of them,
// such as those of earthdistance 1.1, do not compile under the safe search path of this program's sessions.
#pragma once

#include "cli/connection.hpp"

namespace ddlrepl::cli {

// Has the session load the table's indexes under the usual search path, so that its next queries on the table need
// none. `table` is ready for SQL.
void load_index_expressions(Connection& connection, const std::string& table);

}  // namespace ddlrepl::cli
