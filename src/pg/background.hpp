// Background workers, and waiting.
#pragma once

#include "pg/error.hpp"

extern "C" {
#include "postmaster/bgworker.h"
}

namespace ddlrepl::pg {

// A worker that runs this function of the library once, with the OID of this database as its argument.
BackgroundWorker background_worker(const char* type, const char* function);

// A concurrent build or drop commits on its way, so `body` gets memory that outlives transactions, and has no guard
// around it that would put back a snapshot, a setting or a role. If it fails, the caller has to abort.
void in_transaction(const std::function<void()>& body);

// A worker that is ended for taking long would only begin the same work again, for ever. This holds for the session.
void lift_transaction_timeout();

// It may end sooner, and a cancel interrupts it.
void sleep(long milliseconds);

}  // namespace ddlrepl::pg
