// Makes up for a fault of PostgreSQL 14. A row that is older than a column is stored without it, and the table knows
// the value that it stands for. When pgoutput sends a partition's row under the name of its root, it sends NULL
// instead. Under REPLICA IDENTITY FULL, a subscriber then finds no row to update or delete, or finds the wrong one.
#pragma once

#include "pg/compat_decoding.hpp"

namespace ddlrepl::pg {

// From now on, pgoutput is given each old row of a partition with all its columns. This may be repeated.
void complete_short_rows(LogicalDecodingContext& context);

}  // namespace ddlrepl::pg
