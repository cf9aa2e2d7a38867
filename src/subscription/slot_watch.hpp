// When a subscription's slot is looked at: by each apply worker before it streams, if it has the library by then, and
// otherwise by a background worker that ddlrepl.status starts.
#pragma once

#include "core/failure.hpp"
#include "pg/error.hpp"

namespace ddlrepl::subscription {

void watch_slots();

// The last look at the slot, after a new one if that is older than the subscription's `worker`.
core::SlotLook recent_look_at_slot(Oid subscription, const core::WorkerState& worker);

}  // namespace ddlrepl::subscription
