// The stock PostgreSQL that follows a Babelfish server.
#pragma once

#include "core/event.hpp"

namespace ddlrepl::translate {

// An apply worker finds a row of a table without a key by equality, and under T-SQL's collation abc equals ABC. This
// makes the workers of a translated subscriber tell the two apart.
void watch_workers();

// Stops replay if this server cannot take translated events.
void check_subscriber();

// After the event's steps have run.
void after_replay(const core::Translation& translation);

}  // namespace ddlrepl::translate
