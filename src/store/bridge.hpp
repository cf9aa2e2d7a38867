// Rows of the bridge table, ddlrepl.ddl_events, as events.
#pragma once

#include "core/event.hpp"
#include "pg/error.hpp"

namespace ddlrepl::store {

// The plain columns of a row. Lenient, so that a malformed event can be named and skipped.
core::Event read_event(HeapTuple row, TupleDesc columns);

// Its context. Fails on an unknown format, and on anything malformed or too large in the whole row.
core::Context read_context(HeapTuple row, TupleDesc columns);

// Gives a new event its origin and id, and stores what its audience may see of it.
void write_event(core::Event& event);

// Stores a row that arrived, unless it is there already; with another context if one is given.
void keep_event(const core::Event& event, HeapTuple row, const core::Context* context);

// When the stored event with this ID and origin happened, if there is one.
std::optional<TimestampTz> stored_time_of(const core::Event& event);
inline bool has_event(const core::Event& event) { return stored_time_of(event).has_value(); }

}  // namespace ddlrepl::store
