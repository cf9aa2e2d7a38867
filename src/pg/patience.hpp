// Taking strong locks on a busy database. A session that waits for such a lock makes all later readers wait behind it.
#pragma once

#include "pg/error.hpp"

namespace ddlrepl::pg {

// Runs `body` so that it waits only briefly for each lock. If that is not enough, it is undone, `on_wait` is called,
// and it runs again after a pause. This goes on for at most lock_timeout, if the session has one.
void retry_until_locks_are_free(const std::function<void()>& body, const std::function<void()>& on_wait);

}  // namespace ddlrepl::pg
