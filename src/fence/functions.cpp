// ddlrepl.fence and ddlrepl.unfence, and what they do about sessions that the fence's hooks cannot reach.
#include <cstdint>
#include <fstream>
#include <sstream>

#include "capture/preload.hpp"
#include "catalog/publications.hpp"
#include "fence/fence.hpp"
#include "pg/background.hpp"
#include "pg/sql.hpp"
#include "store/extension.hpp"

extern "C" {
#include "catalog/pg_database.h"
#include "pgstat.h"
#include "utils/fmgroids.h"
}

namespace ddlrepl::fence {
namespace {

constexpr int kPollMilliseconds = 5;

const std::string kThisDatabase = "(SELECT oid FROM pg_database WHERE datname = current_database())";
const std::string kPreloadEntries =
    "FROM pg_db_role_setting, unnest(setconfig) entry WHERE entry ~ '^session_preload_libraries=' ";

// A line of /proc/PID/maps.
struct MappedFile {
  std::uintptr_t begin = 0;
  std::uintptr_t end = 0;
  std::string device_and_inode{};
};

std::vector<MappedFile> mapped_code(const std::string& process) {
  std::vector<MappedFile> files;
  std::ifstream maps("/proc/" + process + "/maps");
  for (std::string line; std::getline(maps, line);) {
    if (line.find(" r-xp ") == std::string::npos) continue;
    MappedFile& file = files.emplace_back();
    char dash = 0;
    std::string skipped;
    std::string inode;
    std::istringstream(line) >> std::hex >> file.begin >> dash >> file.end >> skipped >> skipped >>
        file.device_and_inode >> inode;
    file.device_and_inode += ' ' + inode;
  }
  return files;
}

// Without shared memory of its own, the library cannot keep a list of the sessions that have loaded it. But the kernel
// knows which processes have mapped its file, and tells an older version's file from this one.
core::Strings sessions_without_library(bool including_starting) {
  if (capture::is_shared_preloaded()) return {};
  const auto address = reinterpret_cast<std::uintptr_t>(&install_fence);
  std::string library;
  for (const MappedFile& file : mapped_code("self"))
    if (file.begin <= address && address < file.end) library = file.device_and_inode;
  if (library.empty())
    pg::fail({.sqlstate = ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
              .text = "could not find out which sessions have loaded ddlrepl",
              .hint = "Add ddlrepl to shared_preload_libraries and restart the server.",
              .detail = "The server cannot read /proc."});
  PG(pgstat_clear_snapshot());
  core::Strings sessions = pg::query_column(
      "SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND backend_type = 'client backend' "
      "AND pid <> pg_backend_pid() AND ($1::boolean OR state <> 'starting') ORDER BY pid",
      {including_starting ? "true" : "false"});
  std::erase_if(sessions, [&](const std::string& pid) {
    const std::vector<MappedFile> files = mapped_code(pid);
    return std::any_of(files.begin(), files.end(),
                       [&](const MappedFile& file) { return file.device_and_inode == library; });
  });
  return sessions;
}

// These hold no lock of the fence's. What they begin meanwhile ends with their sessions.
void wait_for_writers_without_library() {
  for (const std::string& transaction :
       pg::query_column("SELECT backend_xid FROM pg_stat_activity WHERE pid = ANY ($1::integer[]) "
                        "AND backend_xid IS NOT NULL",
                        {'{' + core::join(sessions_without_library(false), ",") + '}'}))
    PG(XactLockTableWait(static_cast<TransactionId>(std::stoul(transaction)), nullptr, nullptr, XLTW_None));
}

// Makes every new session of this database load the library. Returns whether they did not so far.
bool make_new_sessions_load_library() {
  for (const std::string& role :
       pg::query_column("SELECT * FROM (SELECT DISTINCT ON (setrole) setrole::regrole, entry " + kPreloadEntries +
                        "AND setrole <> 0 AND setdatabase IN (0, " + kThisDatabase +
                        ") ORDER BY setrole, setdatabase DESC) e WHERE entry !~ '\\mddlrepl\\M'"))
    pg::fail({.sqlstate = ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
              .text = "cannot fence sessions of role " + role + ", which do not load ddlrepl",
              .hint = "Add ddlrepl to that role's session_preload_libraries."});

  const bool is_new = pg::query("SELECT " + kPreloadEntries + "AND setrole = 0 AND setdatabase = " + kThisDatabase +
                                " AND entry ~ '\\mddlrepl\\M'")
                          .empty();
  if (!is_new) return false;
  // Sessions that connect wait for this lock, and so find the setting when the transaction has committed.
  PG(LockSharedObject(DatabaseRelationId, MyDatabaseId, 0, ShareLock));
  capture::add_to_preload_list();
  return true;
}

void end_sessions_without_library(bool including_starting) {
  const core::Strings ended = sessions_without_library(including_starting);
  for (core::Strings left = ended; !left.empty(); left = sessions_without_library(including_starting)) {
    pg::query("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE pid = ANY ($1::integer[])",
              {'{' + core::join(left, ",") + '}'});
    pg::sleep(kPollMilliseconds);
  }
  if (!ended.empty())
    pg::report(NOTICE, {.sqlstate = ERRCODE_SUCCESSFUL_COMPLETION,
                        .text = "ended sessions that had not loaded ddlrepl: " + core::join(ended, ", ")});
}

// A transaction that a session without the library has prepared holds no lock that the fence would wait for, and one
// that has been forgotten would make it wait for ever. Those of a subscription with two_phase are replicated writes.
void refuse_lasting_prepared_transactions() {
  constexpr int kPatienceMilliseconds = 1000;
  const std::string prepared =
      "SELECT quote_literal(gid) FROM pg_prepared_xacts WHERE database = current_database() AND gid !~ '^pg_gid_' "
      "ORDER BY 1";
  core::Strings lasting = pg::query_column(prepared);
  for (int waited = 0; !lasting.empty(); waited += kPollMilliseconds) {
    if (waited >= kPatienceMilliseconds)
      pg::fail({.sqlstate = ERRCODE_OBJECT_IN_USE,
                .text = "cannot fence a database that has prepared transactions: " + core::join(lasting, ", "),
                .hint = "End them with COMMIT PREPARED or ROLLBACK PREPARED."});
    pg::sleep(kPollMilliseconds);
    const core::Strings now = pg::query_column(prepared);
    std::erase_if(lasting, [&](const std::string& name) { return !core::contains(now, name); });
  }
}

void change_fence(LOCKMODE lock, const std::string& sql, const std::vector<pg::Value>& parameters = {}) {
  const LOCKTAG tag = fence_lock();
  PG(LockAcquire(&tag, lock, false, false));
  pg::query(sql, parameters);
  PG(CacheInvalidateRelcacheByRelid(store::own_relation("fence_state")));
  PG(CommandCounterIncrement());
}

}  // namespace

SQL_FUNCTION(ddlrepl_fence) {
  store::require_superuser("fence");
  PG(PreventCommandIfReadOnly("ddlrepl.fence()"));
  refuse_lasting_prepared_transactions();
  change_fence(ExclusiveLock,
               "INSERT INTO ddlrepl.fence_state AS f (reason) VALUES ($1) ON CONFLICT (fenced) DO UPDATE SET reason = "
               "coalesce($1, f.reason)",
               {PG_ARGISNULL(0) ? pg::Value() : pg::text_of(PG_GETARG_DATUM(0))});
  admit_transaction();
  if (capture::is_shared_preloaded()) PG_RETURN_VOID();
  // Sessions are ended last, when nothing is left that could refuse, but for what one of them prepares at that moment.
  wait_for_writers_without_library();
  const bool is_new = make_new_sessions_load_library();
  refuse_lasting_prepared_transactions();
  end_sessions_without_library(is_new);
  refuse_lasting_prepared_transactions();
  PG_RETURN_VOID();
}

// The lock waits for a call of ddlrepl.fence that has not committed, but not for writers.
SQL_FUNCTION(ddlrepl_unfence) {
  store::require_superuser("unfence");
  PG(PreventCommandIfReadOnly("ddlrepl.unfence()"));
  change_fence(ShareUpdateExclusiveLock, "DELETE FROM ddlrepl.fence_state");
  if (!catalog::any_captures(*catalog::publications())) capture::stop_preloading();
  PG_RETURN_VOID();
}

SQL_FUNCTION(ddlrepl_bypass_fence) {
  store::require_superuser("bypass_fence");
  bypass_fence();
  PG_RETURN_VOID();
}

SQL_FUNCTION(ddlrepl_sessions_without_library) {
  store::require_superuser("sessions_without_library");
  const std::string array = '{' + core::join(sessions_without_library(false), ",") + '}';
  return PG(OidInputFunctionCall(F_ARRAY_IN, pstrdup(array.c_str()), INT4OID, -1));
}

}  // namespace ddlrepl::fence
