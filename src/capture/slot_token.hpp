// ddlrepl.slot_token tells a replication slot from an earlier one of the same name, which the server cannot. A slot
// also gets a new token when a session takes changes out of it, since its subscriber will never see those.
#pragma once

#include "pg/error.hpp"

namespace ddlrepl::capture {

// Call this for each function that is about to run.
void note_call_for_slots(Oid function);

// Call this when a transaction ends, either way: a slot stays advanced after a rollback. It raises no error.
void mark_advanced_slots();

}  // namespace ddlrepl::capture
