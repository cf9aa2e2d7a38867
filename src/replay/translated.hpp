// The stock PostgreSQL that follows a Babelfish server.
#pragma once

#include "core/event.hpp"

namespace ddlrepl::replay {

// An apply worker finds a row of a table without a key by equality, and under T-SQL's collation abc equals ABC. This
// makes the workers of a translated subscriber tell the two apart.
void watch_translated_workers();

// Stops replay if this server cannot take translated events.
void check_takes_translation();

// After the event's steps have run.
void after_translation(const core::Translation& translation);

}  // namespace ddlrepl::replay
