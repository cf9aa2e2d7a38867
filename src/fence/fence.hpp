// The fence, behind which a database refuses all writes except replicated ones.
//
// A transaction takes a shared lock at its first write, and then looks whether the database is fenced. ddlrepl.fence
// takes that lock exclusively. So open writers finish first, new ones wait, and they fail only if the fence commits.
#pragma once

#include "pg/error.hpp"

extern "C" {
#include "storage/lock.h"
}

namespace ddlrepl::fence {

void install_fence();

// Makes fenced sessions say that they are read-only, for clients that choose a host by that.
void install_fence_signal();

// Lets this session write to a fenced database.
void bypass_fence();

// Whether the fence would refuse this session's writes. It waits for no lock, and may be asked while the session
// starts.
bool fence_holds_for_session();

// Fails if the session may not write. It is for a caller that cannot wait, and so fails too while the fence is being
// raised.
void require_open_at_once(const std::string& command);

// Takes the writers' lock, and lets the transaction commit even if it raises the fence itself.
void admit_transaction();

// The lock that writers share.
LOCKTAG fence_lock();

}  // namespace ddlrepl::fence
