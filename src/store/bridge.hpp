// Rows of the bridge table, ddlrepl.ddl_events, as events.
#pragma once

#include "core/event.hpp"
#include "pg/error.hpp"

namespace ddlrepl::store {

// The plain columns of a row. Lenient, so that a malformed event can be named and skipped.
core::Event read_event(HeapTuple row, TupleDesc columns);

// Its context. Fails on an unknown format, and on anything malformed or too large in the whole row.
core::Context read_context(HeapTuple row, TupleDesc columns);

// Gives a new event its origin and id, stores what its audience may see of it, and sends each publication its copy.
void write_event(core::Event& event);

// The same for an event that holds rows. It is not kept, and is left out if its copies serve all of its audience.
void send_rows(core::Event& event);

// Stores an event that has arrived as `row`, unless it is there already. In a cascade, `onward` is what this node's
// publications get in its place.
void keep_event(const core::Event& event, HeapTuple row, const core::Event* onward);

// The condition that lets only the publication's own copies of events through.
std::string filter_for_copies(const std::string& publication);

// When the stored event with this ID and origin happened, if there is one.
std::optional<TimestampTz> stored_time_of(const core::Event& event);
inline bool has_event(const core::Event& event) { return stored_time_of(event).has_value(); }

}  // namespace ddlrepl::store
