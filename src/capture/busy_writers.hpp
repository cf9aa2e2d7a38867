// A writer gives way to a statement only if it has loaded the library. Without preloading, a busy table therefore gets
// an internal trigger that loads it. A background worker adds that, since it has to commit before the statement does.
#pragma once

#include "pg/error.hpp"

namespace ddlrepl::capture {

// Call this without a lock on the table. It does nothing if no worker is free, or if the table cannot be locked soon.
void load_library_in_writers_of(Oid table);

}  // namespace ddlrepl::capture
