#include <fstream>
#include <iterator>

#include "subscription/failures.hpp"

#include "pg/sql.hpp"
#include "subscription/following.hpp"

extern "C" {
#include "funcapi.h"
#include "replication/origin.h"
#include "replication/worker_internal.h"
#include "storage/fd.h"
#include "utils/timestamp.h"
}

namespace ddlrepl::subscription {
namespace {

constexpr const char* kFolder = "pg_logical/ddlrepl";

emit_log_hook_type next_log_hook = nullptr;
bool recorded = false;  // the error that is ending this worker

std::string path_for(Oid subscription) { return kFolder + ('/' + std::to_string(subscription)); }

std::optional<core::Failure> read(Oid subscription) {
  std::ifstream file(path_for(subscription), std::ios::binary);
  if (!file) return std::nullopt;
  return core::unpack({std::istreambuf_iterator<char>(file), {}});
}

void write(Oid subscription, const core::Failure& failure) {
  MakePGDirectory(kFolder);
  const std::string draft = path_for(subscription) + '.' + std::to_string(MyProcPid);
  std::ofstream file(draft, std::ios::binary);
  file << core::pack(failure);
  file.close();
  if (!file || rename(draft.c_str(), path_for(subscription).c_str()) != 0) unlink(draft.c_str());
}

bool is_about(const core::Failure& failure, const core::Event* event) {
  return event == nullptr ? failure.origin.empty() : failure.event_id == event->id && failure.origin == event->origin;
}

// An interrupted worker has not failed.
bool is_interruption(const ErrorData& error) {
  const int category = ERRCODE_TO_CATEGORY(error.sqlerrcode);
  return category == ERRCODE_OPERATOR_INTERVENTION || category == ERRCODE_CONNECTION_EXCEPTION;
}

void on_log(ErrorData* error) {
  if (error->elevel == ERROR && !recorded && MyLogicalRepWorker != nullptr && MySubscription != nullptr &&
      !OidIsValid(MyLogicalRepWorker->relid) && IsTransactionState() && in_remote_transaction) {
    try {
      record_failure(nullptr, *error);
    } catch (const std::exception&) {
      recorded = true;  // the log has it, at least
    }
  }
  if (next_log_hook != nullptr) next_log_hook(error);
}

}  // namespace

void record_row_failures() { next_log_hook = std::exchange(emit_log_hook, on_log); }

void record_failure(const core::Event* event, const ErrorData& error) {
  recorded = true;
  if (is_interruption(error) || replorigin_session_origin == InvalidRepOriginId) return;
  core::Failure failure{replorigin_session_get_progress(false), GetCurrentTimestamp()};
  failure.error = pg::str(error.message) + (error.detail == nullptr ? "" : '\n' + pg::str(error.detail));
  failure.hint = pg::str(error.hint);
  if (event != nullptr) {
    failure.event_id = event->id;
    failure.origin = event->origin;
    failure.ddl_text = event->ddl_text;
  }
  const Oid subscription = my_subscription().oid;
  if (const auto before = read(subscription);
      before && before->progress == failure.progress && is_about(*before, event))
    failure.since = before->since;
  write(subscription, failure);
}

void record_success(const core::Event& event) {
  // Each failure ends the worker, so only one from before this worker's start can be on record.
  static std::optional<core::Failure> earlier = read(my_subscription().oid);
  if (!earlier || !is_about(*earlier, &event)) return;
  earlier.reset();
  forget_failure(my_subscription().oid);
}

std::optional<core::Failure> current_failure(Oid subscription) {
  auto failure = read(subscription);
  if (!failure) return std::nullopt;
  const std::string name = "pg_" + std::to_string(subscription);
  const RepOriginId origin = PG(replorigin_by_name(name.c_str(), true));
  if (origin == InvalidRepOriginId || PG(replorigin_get_progress(origin, false)) > failure->progress)
    return std::nullopt;
  return failure;
}

void forget_failure(Oid subscription) { unlink(path_for(subscription).c_str()); }

SQL_FUNCTION(ddlrepl_failure) {
  const auto failure = current_failure(PG_GETARG_OID(0));
  if (!failure) PG_RETURN_NULL();
  const bool row = failure->origin.empty() && failure->event_id == 0;
  Datum values[] = {Int64GetDatum(failure->event_id), pg::to_text(failure->origin),
                    pg::to_text(failure->ddl_text),   pg::to_text(failure->error),
                    pg::to_text(failure->hint),       TimestampTzGetDatum(failure->since)};
  bool nulls[] = {row, row, row, false, failure->hint.empty(), false};
  return pg::guarded([&] {
    TupleDesc columns = nullptr;
    get_call_result_type(fcinfo, nullptr, &columns);
    return HeapTupleGetDatum(heap_form_tuple(BlessTupleDesc(columns), values, nulls));
  });
}

}  // namespace ddlrepl::subscription
