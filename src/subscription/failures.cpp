#include "subscription/failures.hpp"

#include "pg/hooks.hpp"
#include "subscription/cures.hpp"
#include "subscription/following.hpp"
#include "subscription/records.hpp"

extern "C" {
#include "replication/origin.h"
#include "replication/worker_internal.h"
#include "storage/ipc.h"
}

namespace ddlrepl::subscription {
namespace {

using core::Failure;
using core::FailureKind;

bool preloaded = false;
bool recorded = false;  // the error that is ending this worker

// An interrupted worker has not failed.
bool is_interruption(const ErrorData& error) {
  return ERRCODE_TO_CATEGORY(error.sqlerrcode) == ERRCODE_OPERATOR_INTERVENTION;
}

// Newer servers forget the session's origin when an error is raised, but a worker that has connected still holds it.
bool holds_origin() { return replorigin_session_origin != InvalidRepOriginId || LogRepWorkerWalRcvConn != nullptr; }

FailureKind kind_of(const ErrorData& error) {
  if (OidIsValid(MyLogicalRepWorker->relid)) return FailureKind::copy;
  if (!holds_origin() || ERRCODE_TO_CATEGORY(error.sqlerrcode) == ERRCODE_CONNECTION_EXCEPTION)
    return FailureKind::connection;
  // A parallel worker has no connection of its own, and hears from its leader.
  const bool heard_nothing = LogRepWorkerWalRcvConn != nullptr && MyLogicalRepWorker->last_lsn == InvalidXLogRecPtr;
  return heard_nothing ? FailureKind::connection : FailureKind::apply;
}

std::string text_of(const ErrorData& error, bool with_context) {
  std::string text = pg::str(error.message);
  for (const char* more : {error.detail, with_context ? error.context : nullptr})
    if (more != nullptr) text.append("\n").append(more);
  return text;
}

void record(FailureKind kind, Failure failure) {
  const LogicalRepWorker& me = *MyLogicalRepWorker;
  const RecordFile file = RecordFile::of_failure(me.subid, kind, me.relid);
  if (kind != FailureKind::copy)
    failure.progress = holds_origin() ? replorigin_session_get_progress(false) : PG_UINT64_MAX;
  failure.received = me.last_lsn;
  failure.last_at = GetCurrentTimestamp();
  const int64 age = failure.last_at - me.launch_time;
  file.write(core::pack(core::following_on(kind, file.read<Failure>(), std::move(failure), age)));
}

// A leader fails when its parallel worker does, with an error that says no more than that.
std::optional<Failure> failure_of_parallel_worker() {
  if (LogRepWorkerWalRcvConn == nullptr || OidIsValid(MyLogicalRepWorker->relid)) return std::nullopt;
  auto failure = RecordFile::of_failure(MyLogicalRepWorker->subid, FailureKind::apply).read<Failure>();
  return failure && failure->last_at > MyLogicalRepWorker->launch_time ? failure : std::nullopt;
}

void record_last_error(const ErrorData& error) {
  if (const auto failure = failure_of_parallel_worker()) return record(FailureKind::apply, *failure);
  const FailureKind kind = kind_of(error);
  record(kind, {.error = text_of(error, kind != FailureKind::connection), .hint = cure_for(kind, error)});
}

void on_log(ErrorData* error) {
  if (error->elevel >= ERROR && error->elevel < PANIC && MyLogicalRepWorker != nullptr && !proc_exit_inprogress &&
      !std::exchange(recorded, true) && !is_interruption(*error)) {
    try {
      record_last_error(*error);
    } catch (const std::exception&) {
      // The log has the error, at least.
    }
  }
}

}  // namespace

void record_worker_failures() {
  preloaded = process_shared_preload_libraries_in_progress;
  pg::listen(pg::Phase::failures, {.log = on_log});
}

// The hook hears only of errors that go into the log.
bool all_failures_are_recorded() { return preloaded && log_min_messages <= ERROR && log_min_messages != LOG; }

void record_failure(const core::Event& event, const ErrorData& error, int64 rule) {
  recorded = true;
  if (is_interruption(error)) return;
  record(FailureKind::apply, {.event_id = event.id,
                              .origin = event.origin,
                              .ddl_text = event.ddl_text,
                              .error = text_of(error, false),
                              .hint = pg::str(error.hint),
                              .rule = rule});
}

void record_success(const core::Event& event) {
  // Each failure ends the worker, so only one from before this worker's start can be on record.
  static const RecordFile file = RecordFile::of_failure(my_subscription().oid, FailureKind::apply);
  static std::optional<Failure> earlier = file.read<Failure>();
  if (!earlier || earlier->event_id != event.id || earlier->origin != event.origin) return;
  earlier.reset();
  file.remove();
}

}  // namespace ddlrepl::subscription
