#include <atomic>

#include "babelfish/closed_sessions.hpp"

#include "pg/session.hpp"
#include "pg/sql.hpp"

extern "C" {
#include "storage/procarray.h"
#include "storage/shmem.h"
#include "utils/backend_status.h"
}

namespace ddlrepl::babelfish {
namespace {

constexpr const char* kSessions = "TDS Status Array";

// The first fields of Babelfish's TdsStatus. An entry without a process is free.
struct SessionEntry {
  int changes;
  int process;
};

std::size_t shared_size(const char* name) {
  const pg::Role reader(BOOTSTRAP_SUPERUSERID);
  const core::Strings sizes = pg::query_column("SELECT size FROM pg_shmem_allocations WHERE name = $1", {name});
  return sizes.empty() ? 0 : std::stoul(sizes.front());
}

// There are as many as the server has for its own processes.
std::vector<SessionEntry*> session_entries() {
  const std::size_t count = shared_size("Backend Status Array") / sizeof(PgBackendStatus);
  const std::size_t size = shared_size(kSessions);
  if (count == 0 || size == 0 || size % (count * sizeof(SessionEntry)) != 0) return {};
  bool found = false;
  auto* first = static_cast<char*>(PG(ShmemInitStruct(kSessions, size, &found)));
  std::vector<SessionEntry*> entries;
  for (std::size_t at = 0; at < size; at += size / count)
    entries.push_back(reinterpret_cast<SessionEntry*>(first + at));
  return entries;
}

}  // namespace

void forget_closed_sessions(int open_session) {
  const std::vector<SessionEntry*> entries = session_entries();
  if (std::ranges::count(entries, open_session, &SessionEntry::process) == 0) return;
  for (SessionEntry* entry : entries) {
    const std::atomic_ref<int> process(entry->process);
    // A new session may take the entry at any moment, and then keeps it.
    if (int seen = process.load(); seen > 0 && PG(BackendPidGetProc(seen)) == nullptr)
      process.compare_exchange_strong(seen, 0);
  }
}

}  // namespace ddlrepl::babelfish
