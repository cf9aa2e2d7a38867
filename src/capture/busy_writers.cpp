#include "capture/busy_writers.hpp"

#include "capture/preload.hpp"
#include "pg/background.hpp"
#include "pg/relations.hpp"
#include "pg/triggers.hpp"
#include "store/own_triggers.hpp"

extern "C" {
#include "commands/trigger.h"

__attribute__((visibility("default"))) void ddlrepl_equip_busy_table(Datum database);
}

namespace ddlrepl::capture {
namespace {

constexpr int16 kBeforeAnyWrite = TRIGGER_TYPE_BEFORE | TRIGGER_TYPE_INSERT | TRIGGER_TYPE_UPDATE | TRIGGER_TYPE_DELETE;

bool lacks_trigger(Oid table) {
  const Oid function = store::trigger_function("on_write");
  return OidIsValid(function) && pg::is_table(table) && store::triggers_calling(function, table).empty();
}

// Such a trigger fires only for the table that the statement names.
void equip(Oid table) {
  PG(SetConfigOption("lock_timeout", "200", PGC_SUSET, PGC_S_SESSION));
  PG(SetConfigOption("synchronous_commit", "off", PGC_SUSET, PGC_S_SESSION));
  pg::in_transaction([&] {
    for (Oid member : pg::with_ancestors(table))
      if (PG(ConditionalLockRelationOid(member, ShareUpdateExclusiveLock)) && lacks_trigger(member))
        pg::add_internal_trigger(member, "\1write", kBeforeAnyWrite, store::trigger_function("on_write"),
                                 TRIGGER_FIRES_ALWAYS);
  });
}

}  // namespace

void load_library_in_writers_of(Oid table) {
  if (is_shared_preloaded() || IsInParallelMode() || !lacks_trigger(table)) return;
  BackgroundWorker worker = pg::background_worker("ddlrepl trigger maker", "ddlrepl_equip_busy_table");
  memcpy(worker.bgw_extra, &table, sizeof table);
  worker.bgw_notify_pid = MyProcPid;
  BackgroundWorkerHandle* handle = nullptr;
  if (PG(RegisterDynamicBackgroundWorker(&worker, &handle))) PG(WaitForBackgroundWorkerShutdown(handle));
  PG(AcceptInvalidationMessages());
}

// Being called is all that it is for.
SQL_FUNCTION(ddlrepl_on_write) {
  pg::internal_trigger_call(fcinfo);
  return PointerGetDatum(nullptr);
}

}  // namespace ddlrepl::capture

void ddlrepl_equip_busy_table(Datum database) {
  Oid table = InvalidOid;
  memcpy(&table, MyBgworkerEntry->bgw_extra, sizeof table);
  pqsignal(SIGTERM, die);
  BackgroundWorkerUnblockSignals();
  BackgroundWorkerInitializeConnectionByOid(DatumGetObjectId(database), InvalidOid, 0);
  ddlrepl::pg::entry([&] { ddlrepl::capture::equip(table); });
}
