// What has become of events on this node, and what the DBA has decided for them.
#pragma once

#include "core/replay_plan.hpp"
#include "pg/error.hpp"

namespace ddlrepl::replay {

// Waits for any other subscription that has replayed the event and not committed yet.
// A file-level copy of a node has its origin, and hands out the same IDs. So if the ID and the origin belong to an
// event of another time here, the time is added to this event's origin first.
core::History identify(core::Event& event);

std::optional<core::Decision> decision_for(const core::Event& event);

// Replaces any earlier decision about the event. Its time is now, whatever `decision` says.
void store_decision(int64 event_id, const std::string& origin, const core::Decision& decision);

void log_event(const core::Event& event, const core::ReplayPlan& plan, TimestampTz began,
               const std::optional<core::Decision>& decision, const char* route);

}  // namespace ddlrepl::replay
