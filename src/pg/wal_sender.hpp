// Lets a WAL sender's faults be mended from within. The server has no hook there, so this listens to what it sends.
#pragma once

namespace ddlrepl::pg {

void watch_wal_sender();  // when the library is loaded

// A WAL sender of PostgreSQL 14 that has the library holds an advisory lock with this `objsubid`, which no function of
// SQL can take. It tells subscribers that the sender completes old rows.
constexpr int kCompletingSenderLock = 7;

}  // namespace ddlrepl::pg
