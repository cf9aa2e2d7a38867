// Replay over a TDS connection, inside the backend that serves it. Once the worker has announced an event, the session
// acts as its author, captures nothing, checks the result as the worker would, and commits with a receipt.
//
// The receipt is a row of replay_log that the same transaction writes. It stays until the apply worker has committed
// too, so that a crash in between does not run the statement twice.
#pragma once

#include "core/event.hpp"

namespace ddlrepl::babelfish {

void initialize_tds_session();

// In the worker: the T-SQL that announces an event. The session's next transaction that writes is taken to be it.
std::string announce_to_tds_session(const core::Event& event);

// In the worker: removes the receipt, and says whether there was one.
bool take_tds_receipt(const core::Event& event);

}  // namespace ddlrepl::babelfish
