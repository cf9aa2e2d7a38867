// Indexes that a subscriber cannot build yet. CREATE INDEX CONCURRENTLY does not wait for every writer, so its event
// can arrive while a prepared or parallel-applied transaction has rows in the table. The index is then only entered in
// the catalogs, as invalid, and is built when that transaction has ended.
#pragma once

#include "statements/operations.hpp"

namespace ddlrepl::statements {

void create_unbuilt_index(const IndexStmt* statement);

// False if this process knows that there are none.
bool may_have_unbuilt_indexes();

// Builds those whose tables are free.
void build_unbuilt_indexes();

}  // namespace ddlrepl::statements
