#include <csignal>

#include "replay/index_builder.hpp"

#include "pg/background.hpp"
#include "pg/compat_replication.hpp"
#include "pg/hooks.hpp"
#include "pg/relations.hpp"
#include "replay/index_queue.hpp"
#include "replay/queued_index.hpp"
#include "store/extension.hpp"

extern "C" {
#include "access/xlog.h"
#include "pgstat.h"
#include "storage/ipc.h"

__attribute__((visibility("default"))) void ddlrepl_build_indexes(Datum database);
}

namespace ddlrepl::replay {
namespace {

constexpr const char* kWorkerType = "ddlrepl index builder";
constexpr int kPollMs = 200;
constexpr int kShortestRetryMs = 2000;

// The builder holds one advisory lock for the whole queue, and one for the table that it is working on. They outlast
// its transactions, and no SQL function can take one of this kind.
constexpr uint32 kLockClass = 0x64646c72;
constexpr uint16 kLockKind = 3;
constexpr Oid kWholeQueue = InvalidOid;

LOCKTAG tag_for(Oid table) {
  LOCKTAG tag;
  SET_LOCKTAG_ADVISORY(tag, MyDatabaseId, kLockClass, table, kLockKind);
  return tag;
}

bool try_lock(Oid table, bool for_session) {
  const LOCKTAG tag = tag_for(table);
  return PG(LockAcquire(&tag, ExclusiveLock, for_session, true)) != LOCKACQUIRE_NOT_AVAIL;
}

void unlock(Oid table) {
  const LOCKTAG tag = tag_for(table);
  PG(LockRelease(&tag, ExclusiveLock, true));
}

// Zero if no builder holds the lock.
pid_t builder_holding(Oid table) {
  for (const std::string& digits :
       pg::query_column("SELECT pid FROM pg_locks WHERE locktype = 'advisory' AND granted AND pid IS NOT NULL AND "
                        "(database, classid, objid, objsubid) = ($1::oid, $2::oid, $3::oid, $4::int2)",
                        {std::to_string(MyDatabaseId), std::to_string(kLockClass), std::to_string(table),
                         std::to_string(kLockKind)}))
    if (const pid_t pid = std::stoi(digits); pg::str(PG(GetBackgroundWorkerTypeByPid(pid))) == kWorkerType) return pid;
  return 0;
}

void set(const char* name, const char* value) { PG(SetConfigOption(name, value, PGC_SUSET, PGC_S_SESSION)); }

void drop_if_invalid(const QueuedIndex& index) {
  pg::in_transaction([&] {
    PG(LockRelationOid(index.table, ShareUpdateExclusiveLock));
    const ObjectAddress leftover = pg::relation_address(index.find());
    if (!OidIsValid(leftover.objectId) || PG(get_index_isvalid(leftover.objectId))) return;
    // Unlike this function, performDeletion would take the strongest lock even for a concurrent drop.
    ObjectAddresses* objects = PG(new_object_addresses());
    PG(add_exact_object_address(&leftover, objects));
    PG(performMultipleDeletions(objects, DROP_RESTRICT, PERFORM_DELETION_CONCURRENTLY));
  });
}

void build(const QueuedIndex& index) {
  drop_if_invalid(index);
  pg::in_transaction([&] {
    if (OidIsValid(index.find())) return;  // An earlier builder ended just before it could say so.
    for (const auto& [name, value] : index.settings) set(name.c_str(), value.c_str());
    pgstat_report_activity(STATE_RUNNING, index.sql.c_str());
    SetUserIdAndSecContext(index.author, SECURITY_LOCAL_USERID_CHANGE | SECURITY_RESTRICTED_OPERATION);
    IndexStmt* statement = index.analyze(ShareUpdateExclusiveLock);
    // No transaction can begin under restrictions. The server imposes them itself wherever it runs the index's code.
    SetUserIdAndSecContext(index.author, 0);
    PG(pg::compat::define_index(index.table, statement, false));
    SetUserIdAndSecContext(BOOTSTRAP_SUPERUSERID, 0);
  });
  pg::in_transaction([&] { index.remove_from_queue(); });
}

// Returns whether the index has been built.
bool build_or_note_failure(const QueuedIndex& index) {
  const TimestampTz began = GetCurrentTimestamp();
  try {
    build(index);
    return true;
  } catch (const pg::Error& error) {
    MemoryContextSwitchTo(TopMemoryContext);
    PG(AbortOutOfAnyTransaction());
    SetUserIdAndSecContext(BOOTSTRAP_SUPERUSERID, 0);
    // Replay, which has cancelled the build, removes what is left of it. So does the next attempt.
    if (error.data().sqlerrcode == ERRCODE_QUERY_CANCELED) return false;
    pg::report(WARNING, {.sqlstate = error.data().sqlerrcode,
                         .text = "could not build index " + pg::quoted(index.name) + ": " + error.what()});
    const int64 pause = kShortestRetryMs + 2 * TimestampDifferenceMilliseconds(began, GetCurrentTimestamp());
    drop_if_invalid(index);
    pg::in_transaction([&] { index.note_failure(error.what(), pause); });
    return false;
  }
}

// The result's table is locked, and was so before the queue was last read.
std::optional<QueuedIndex> claim_next() {
  for (const QueuedIndex& candidate : queued_indexes()) {
    if (!candidate.is_due || !try_lock(candidate.table, true)) continue;
    for (const QueuedIndex& index : queued_indexes())
      if (index.table == candidate.table && index.is_due) return index;
    unlock(candidate.table);
  }
  return std::nullopt;
}

bool has_work() {
  bool any = false;
  pg::in_transaction([&] { any = store::installed() && has_queued_indexes(); });
  return any;
}

void work() {
  const pg::OwnWork uncaptured;
  set("default_transaction_read_only", "off");
  set("default_transaction_isolation", "read committed");
  set("lock_timeout", "0");
  pg::lift_transaction_timeout();
  // Whoever queues an index looks for the lock afterwards, so the queue is looked at once more without it.
  while (has_work() && try_lock(kWholeQueue, true)) {
    while (has_work()) {
      std::optional<QueuedIndex> index;
      pg::in_transaction([&] { index = claim_next(); });
      const bool built = index && build_or_note_failure(*index);
      if (index) {
        unlock(index->table);
        pgstat_report_activity(STATE_IDLE, "");
      }
      // After a cancel, this pause lets replay take the table before the build begins again.
      pg::sleep(built ? 0 : kPollMs);
    }
    unlock(kWholeQueue);
  }
}

}  // namespace

bool start_index_builder() {
  if (RecoveryInProgress() || !has_queued_indexes()) return true;
  if (!try_lock(kWholeQueue, true)) return true;
  unlock(kWholeQueue);
  BackgroundWorker worker = pg::background_worker(kWorkerType, "ddlrepl_build_indexes");
  worker.bgw_restart_time = 1;
  return PG(RegisterDynamicBackgroundWorker(&worker, nullptr));
}

void take_table_from_builder(Oid table) {
  while (!try_lock(table, false)) {
    const pid_t builder = builder_holding(table);
    if (builder == 0) {  // Another subscription has it, or nobody any more.
      const LOCKTAG tag = tag_for(table);
      if (try_lock(table, false)) return;
      PG(LockAcquire(&tag, ExclusiveLock, false, false));
      return;
    }
    kill(builder, SIGINT);
    pg::sleep(kPollMs / 10);
  }
}

SQL_FUNCTION(ddlrepl_start_index_builder) { PG_RETURN_BOOL(start_index_builder()); }

}  // namespace ddlrepl::replay

void ddlrepl_build_indexes(Datum database) {
  pqsignal(SIGTERM, die);
  BackgroundWorkerUnblockSignals();
  // The server starts a worker again unless it exits with zero, and one whose database is gone would fail for ever.
  static bool connected = false;
  on_proc_exit(
      [](int code, Datum) {
        if (code != 0 && !connected) proc_exit(0);
      },
      0);
  BackgroundWorkerInitializeConnectionByOid(DatumGetObjectId(database), InvalidOid, 0);
  connected = true;
  ddlrepl::pg::entry(ddlrepl::replay::work);
}
