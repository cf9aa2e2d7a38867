// Replay over a TDS connection, inside the backend that serves it. Once the worker has announced an event, the session
// acts as its author, captures nothing, checks the result as the worker would, and commits with a receipt.
#pragma once

#include "core/event.hpp"

namespace ddlrepl::babelfish {

void initialize_tds_session();

// In the worker: the T-SQL that announces an event. The session's next transaction that writes is taken to be it.
std::string announce_to_tds_session(const core::Event& event);

}  // namespace ddlrepl::babelfish
