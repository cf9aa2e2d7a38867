#include <csignal>
#include <cstring>
#include <sstream>

#include "subscription/slot_watch.hpp"

#include "pg/background.hpp"
#include "pg/hooks.hpp"
#include "subscription/failures.hpp"
#include "subscription/gaps.hpp"
#include "subscription/locales.hpp"
#include "subscription/money.hpp"
#include "subscription/records.hpp"

extern "C" {
#include "replication/logicalworker.h"
#include "replication/worker_internal.h"
#include "storage/ipc.h"
#include "utils/timeout.h"

__attribute__((visibility("default"))) void ddlrepl_look_at_slot(Datum subscription);
}

namespace ddlrepl::subscription {
namespace {

constexpr int kLongestLookMs = 5000;
constexpr int kPatienceWhileDownMs = 500;  // The publisher may not answer at all, and the status must not hang.
constexpr int kBetweenLooksMs = 2000;
constexpr int kPollMs = 2;

WalReceiverFunctionsType receiver_functions;
walrcv_startstreaming_fn next_start_streaming = nullptr;
XLogRecPtr confirmed_at_start = InvalidXLogRecPtr;

// It exists from a worker's end to the next one's start. After a crash there is none, and the position is not known.
RecordFile file_of_position() { return {MyLogicalRepWorker->subid, "-acknowledged"}; }

XLogRecPtr saved_position() {
  TimeLineID timeline = 0;
  XLogRecPtr position = InvalidXLogRecPtr;
  std::istringstream(file_of_position().bytes()) >> timeline >> position;
  return timeline == pg::compat::timeline() ? position : InvalidXLogRecPtr;  // A promoted standby's is from its backup.
}

void save_position(int, Datum) {
  file_of_position().write(std::to_string(pg::compat::timeline()) + ' ' +
                           std::to_string(std::max(confirmed_at_start, MyLogicalRepWorker->last_lsn)));
}

// If the publisher cannot be asked, streaming is tried all the same, and the status says that the look has failed.
void look_before_streaming(WalReceiverConn* connection) {
  note_attempt_to_look(my_subscription().oid);
  std::optional<pg::Message> fault;
  try {
    pg::in_transaction(
        [&] { confirmed_at_start = look_at_slot(my_subscription(), Publisher(connection), saved_position()); });
    pg::in_transaction([&] { look_at_locales(my_subscription(), Publisher(connection)); });
    pg::in_transaction([&] { fault = look_at_money(my_subscription(), Publisher(connection)); });
  } catch (const pg::Error& error) {
    if (error.data().sqlerrcode != ERRCODE_CONNECTION_FAILURE) throw;
    PG(AbortOutOfAnyTransaction());
  }
  if (confirmed_at_start == InvalidXLogRecPtr && !last_look_at_slot(my_subscription().oid).error.empty()) return;
  file_of_position().remove();
  if (confirmed_at_start != InvalidXLogRecPtr) PG(before_shmem_exit(save_position, 0));
  if (fault) pg::fail(*fault);
}

bool start_streaming(WalReceiverConn* connection, const WalRcvStreamOptions* options) {
  pg::entry([&] { look_before_streaming(connection); });
  return next_start_streaming(connection, options);
}

// The worker's own connection is used, so that the look needs no second WAL sender and reaches the very same server.
// By its first commit, the worker has loaded the table of the functions with which it talks to the publisher.
void on_transaction_event(XactEvent event) {
  if (event != XACT_EVENT_COMMIT || next_start_streaming != nullptr || !IsLogicalWorker() ||
      OidIsValid(MyLogicalRepWorker->relid) || WalReceiverFunctions == nullptr)
    return;
  receiver_functions = *WalReceiverFunctions;
  next_start_streaming = std::exchange(receiver_functions.walrcv_startstreaming, start_streaming);
  WalReceiverFunctions = &receiver_functions;
}

void look_in_background(Oid subscription, int patience_ms) {
  BackgroundWorker worker = pg::background_worker("ddlrepl slot check", "ddlrepl_look_at_slot");
  std::memcpy(worker.bgw_extra, &subscription, sizeof subscription);
  BackgroundWorkerHandle* handle = nullptr;
  if (!PG(RegisterDynamicBackgroundWorker(&worker, &handle))) return;
  pid_t pid = 0;
  for (int waited = 0; waited < patience_ms && PG(GetBackgroundWorkerPid(handle, &pid)) != BGWH_STOPPED;
       waited += kPollMs)
    pg::sleep(kPollMs);
}

void look_once(Oid oid) {
  PG(SetConfigOption("synchronous_commit", "local", PGC_SUSET, PGC_S_SESSION));
  PG(SetConfigOption("default_transaction_isolation", "read committed", PGC_SUSET, PGC_S_SESSION));
  PG(enable_timeout_after(STATEMENT_TIMEOUT, kLongestLookMs));
  pg::in_transaction([&] {
    const Subscription* subscription = PG(GetSubscription(oid, true));
    if (subscription == nullptr) return;
    const Publisher publisher(*subscription);
    if (!publisher.connected()) return;
    look_at_slot(*subscription, publisher);
    look_at_locales(*subscription, publisher);
    look_at_money(*subscription, publisher);
  });
}

}  // namespace

void watch_slots() { pg::listen(pg::Phase::slot_watch, {.transaction = on_transaction_event}); }

core::SlotLook recent_look_at_slot(Oid subscription, const core::WorkerState& worker) {
  core::SlotLook last = last_look_at_slot(subscription);
  const TimestampTz now = GetCurrentTimestamp();
  const bool is_old = TimestampDifferenceExceeds(last.at, now, kBetweenLooksMs);
  if (worker.received != InvalidXLogRecPtr) {
    const bool has_looked = last.answered && last.at >= now - worker.age;
    // A reload changes lc_monetary under a running worker or sender.
    if (!has_looked || (is_old && receives_money(subscription))) look_in_background(subscription, kLongestLookMs);
    if (has_looked) return last;
    core::SlotLook look = last_look_at_slot(subscription);
    look.answered &= look.at >= now;
    return look;
  }
  if (all_failures_are_recorded() || !is_old) return last;
  note_attempt_to_look(subscription);
  look_in_background(subscription, kPatienceWhileDownMs);
  return last_look_at_slot(subscription);
}

}  // namespace ddlrepl::subscription

void ddlrepl_look_at_slot(Datum database) {
  pqsignal(SIGTERM, die);
  BackgroundWorkerUnblockSignals();
  BackgroundWorkerInitializeConnectionByOid(DatumGetObjectId(database), InvalidOid, 0);
  Oid subscription = InvalidOid;
  std::memcpy(&subscription, MyBgworkerEntry->bgw_extra, sizeof subscription);
  ddlrepl::pg::entry([&] { ddlrepl::subscription::look_once(subscription); });
}
