// With ddlrepl.index_builds = background, replay does not build an index, but puts it into ddlrepl.index_queue. A
// background worker builds it concurrently while rows keep arriving.
#pragma once

#include "core/event.hpp"
#include "replay/mappings.hpp"

namespace ddlrepl::replay {

void initialize_index_queue();

// Whether the event creates one index that nothing relies on, and that is to be built in the background.
bool may_queue_index(const core::Event& event);

bool has_queued_indexes();

// Call this before the statement runs, as its author and under its settings. It returns false, and queues nothing, if
// the index would not come out as the publisher's. The statement must then run, so that replay mends that or stops.
bool queue_index(const core::Event& event, const IndexStmt* statement, const Mappings& mappings);

// Builds, here and now, the queued indexes that the event may need or change. `as_sent` says that the event's own
// statement is going to run, so that an index that it drops needs no building.
void settle_indexes(const core::Event& event, bool as_sent);

}  // namespace ddlrepl::replay
