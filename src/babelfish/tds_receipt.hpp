// The proof that an event's statement has committed over TDS: a row of replay_log that the same transaction wrote.
// It stays until the apply worker has committed too, so that a crash in between does not run the statement twice.
#pragma once

#include "core/event.hpp"

namespace ddlrepl::babelfish {

// In the TDS session. Until its transaction ends, take_tds_receipt waits.
void promise_tds_receipt(const core::Event& event);
void write_tds_receipt(const core::Event& event);

// In the worker. Removes the receipt, and says whether there was one.
bool take_tds_receipt(const core::Event& event);

}  // namespace ddlrepl::babelfish
