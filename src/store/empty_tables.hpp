// Each event looks into several tables that most nodes never use. A process remembers which it has found empty.
#pragma once

#include "pg/relations.hpp"

namespace ddlrepl::store {

// Only for a table whose guard trigger invalidates it at each change.
bool is_empty(const pg::OpenRelation& table);

}  // namespace ddlrepl::store
