// Gaps in the stream. A slot that is lost and made again under its name begins at the present, and the server goes on
// without a word. So each subscription remembers the token of its slot in ddlrepl.slots, and a gap stays on record
// there until the DBA has mended or cleared it.
#pragma once

#include "core/failure.hpp"
#include "subscription/publisher.hpp"

namespace ddlrepl::subscription {

// Asks the publisher about the subscription's slot, and records what it finds. `acknowledged` is the furthest position
// that the subscription can have confirmed, if that is known. Returns the position that the slot has confirmed.
XLogRecPtr look_at_slot(const Subscription& subscription, const Publisher& publisher,
                        XLogRecPtr acknowledged = InvalidXLogRecPtr);

// The outcome of the last such look. Its time is zero if there has been none.
core::SlotLook last_look_at_slot(Oid subscription);

// Records that a look has begun, and keeps what the last one has found.
void note_attempt_to_look(Oid subscription);

// For a difference that has another cause than the slot.
void record_gap(const Subscription& subscription, const std::string& error, const std::string& hint);

std::optional<core::Failure> gap_on_record(const std::string& subscription);

// These follow CREATE, DROP and ALTER SUBSCRIPTION ... RENAME.
void forget_slot(const std::string& subscription);
void follow_rename_with_slot(const std::string& subscription, const std::string& new_name);

}  // namespace ddlrepl::subscription
