// A publication FOR ALL TABLES carries ddlrepl.ddl_events even if nobody has called ddlrepl.publish for it, as with the
// one that pg_createsubscriber makes. No event is addressed to it, so its subscribers would ignore them all in silence.
// These functions make ddlrepl.status say so.
#pragma once

#include "subscription/publisher.hpp"

namespace ddlrepl::subscription {

void check_addressing(const Subscription& subscription, const Publisher& publisher);

// For the apply worker, after each event.
void note_event(bool addressed_to_me);

}  // namespace ddlrepl::subscription
