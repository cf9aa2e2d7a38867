// The server's check of permissions, which is the only hook that Babelfish's bulk copy passes before it writes.
#pragma once

#include "pg/error.hpp"

namespace ddlrepl::pg::compat {

// From now on, calls `listener` whenever the server checks the right to insert into one table. Call this once.
void listen_to_inserts(void (*listener)(Oid table));

}  // namespace ddlrepl::pg::compat
