#include "pg/background.hpp"

#include "pg/session.hpp"

extern "C" {
#include "pgstat.h"
#include "storage/latch.h"
#include "utils/snapmgr.h"
}

namespace ddlrepl::pg {

BackgroundWorker background_worker(const char* type, const char* function) {
  BackgroundWorker worker{};
  worker.bgw_flags = BGWORKER_SHMEM_ACCESS | BGWORKER_BACKEND_DATABASE_CONNECTION;
  worker.bgw_start_time = BgWorkerStart_RecoveryFinished;
  worker.bgw_restart_time = BGW_NEVER_RESTART;
  worker.bgw_main_arg = ObjectIdGetDatum(MyDatabaseId);
  strlcpy(worker.bgw_name, type, BGW_MAXLEN);
  strlcpy(worker.bgw_type, type, BGW_MAXLEN);
  strlcpy(worker.bgw_library_name, "ddlrepl", BGW_MAXLEN);
  strlcpy(worker.bgw_function_name, function, BGW_MAXLEN);
  return worker;
}

void in_transaction(const std::function<void()>& body) {
  static MemoryContext memory = PG(AllocSetContextCreate(TopMemoryContext, "ddlrepl worker", ALLOCSET_DEFAULT_SIZES));
  guarded([] {
    SetCurrentStatementStartTimestamp();
    StartTransactionCommand();
    PushActiveSnapshot(GetTransactionSnapshot());
    MemoryContextReset(memory);
    MemoryContextSwitchTo(memory);
  });
  body();
  MemoryContextSwitchTo(TopMemoryContext);
  guarded([] {
    if (ActiveSnapshotSet()) PopActiveSnapshot();
    CommitTransactionCommand();
  });
}

void lift_transaction_timeout() {
  constexpr const char* kSetting = "transaction_timeout";  // from PostgreSQL 17 on
  if (setting(kSetting).value_or("0") != "0") PG(SetConfigOption(kSetting, "0", PGC_SUSET, PGC_S_SESSION));
}

void sleep(long milliseconds) {
  guarded([&] {
    WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, milliseconds, PG_WAIT_EXTENSION);
    ResetLatch(MyLatch);
    CHECK_FOR_INTERRUPTS();
  });
}

}  // namespace ddlrepl::pg
