// The server's check of permissions, which is the only hook that Babelfish's bulk copy passes before it writes.
#pragma once

#include "pg/error.hpp"

extern "C" {
#include "nodes/plannodes.h"
}

namespace ddlrepl::pg::compat {

// From now on, calls `listener` whenever the server checks the right to insert into one table. Call this once.
void listen_to_inserts(void (*listener)(Oid table));

// Whether the listener hears of this statement when it starts.
bool reaches_insert_listener(const PlannedStmt* plan);

}  // namespace ddlrepl::pg::compat
