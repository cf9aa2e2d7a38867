// The background worker that builds a database's queued indexes, one at a time. It ends when the queue is empty.
#pragma once

#include "pg/error.hpp"

namespace ddlrepl::replay {

// Does nothing if it is running or has nothing to do. Returns false if the server has no worker to spare.
bool start_index_builder();

// Cancels the builder's work on the table, and keeps it away until this transaction ends. Waiting for it instead could
// deadlock, because a concurrent build waits for older transactions.
void take_table_from_builder(Oid table);

}  // namespace ddlrepl::replay
