#include "core/failure.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

namespace ddlrepl::core {
namespace {

// How long a worker has to live before a counted error is taken to be over. One error may be a lost connection, but
// several in a row are not, and the publisher may take a while to send the failing transaction again.
constexpr std::int64_t kCalmAfterOneError = 2 * kSecond;
constexpr std::int64_t kCalmAfterManyErrors = 30 * kSecond;

bool repeats(FailureKind kind, const Failure& before, const Failure& failure) {
  if (kind == FailureKind::copy) return true;
  if (before.progress != failure.progress) return false;
  if (kind == FailureKind::connection) return failure.received <= before.received;
  return before.event_id == failure.event_id && before.origin == failure.origin;
}

bool has_calmed(const WorkerState& worker, std::int64_t errors) {
  if (!worker.running || worker.received == 0) return false;
  return errors > 1 ? worker.idle && worker.age > kCalmAfterManyErrors : worker.age > kCalmAfterOneError;
}

}  // namespace

// A file that an earlier version wrote lacks some of the fields.
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Failure, progress, received, since, last_at, patience, event_id, origin,
                                                ddl_text, error, hint, rule)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Tally, errors, progress, unresolved, since, last_at)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(SlotLook, at, answered, error, hint)

Failure following_on(FailureKind kind, const std::optional<Failure>& before, Failure failure, std::int64_t age) {
  const bool again = before && repeats(kind, *before, failure);
  failure.since = again ? before->since : failure.last_at;
  if (again) failure.received = std::max(failure.received, before->received);
  // The first apply worker to fail may have worked for months before, so its age means nothing.
  failure.patience = kSecond + (again || kind == FailureKind::copy ? 2 * age : 0);
  if (kind == FailureKind::connection && (!again || failure.received == 0)) failure.patience = 0;
  return failure;
}

bool is_over(FailureKind kind, const Failure& failure, const WorkerState& worker) {
  const bool outlived = worker.running && worker.age > failure.patience;
  if (kind == FailureKind::copy) return outlived;
  if (worker.progress > failure.progress) return true;
  // A transaction that has nothing left to write passes without any progress being recorded.
  const bool passed = failure.received != 0 && worker.keepalive > failure.received;
  if (kind == FailureKind::apply) return passed && outlived;
  return passed || (worker.received != 0 && outlived);
}

bool supersedes(const Failure& connection, const Failure& apply) {
  return connection.last_at > apply.last_at + kSecond;
}

Tally recount(const std::optional<Tally>& before, std::int64_t errors, const WorkerState& worker, std::int64_t now) {
  const Tally resolved{.errors = errors, .progress = worker.progress};
  const std::int64_t more = std::max<std::int64_t>(0, errors - (before ? before->errors : 0));
  Tally tally = resolved;
  if (before && before->progress >= worker.progress) {
    tally.unresolved = before->unresolved + more;
  } else if (!before || before->unresolved == 0) {
    // Nothing tells whether the errors came before the last progress or after it.
    tally.unresolved = worker.running ? std::min<std::int64_t>(more, 1) : more;
  }
  if (tally.unresolved == 0 || has_calmed(worker, tally.unresolved)) return resolved;
  tally.since = before && before->unresolved > 0 ? before->since : now;
  tally.last_at = before && more == 0 ? before->last_at : now;
  return tally;
}

template <class Record>
std::string pack(const Record& record) {
  std::string bytes;
  nlohmann::json::to_cbor(record, bytes);  // Unlike JSON's, its strings need not be UTF-8.
  return bytes;
}

template <class Record>
std::optional<Record> unpack(const std::string& bytes) {
  try {
    return nlohmann::json::from_cbor(bytes).get<Record>();
  } catch (const nlohmann::json::exception&) {
    return std::nullopt;
  }
}

template std::string pack(const Failure&);
template std::string pack(const Tally&);
template std::string pack(const SlotLook&);
template std::optional<SlotLook> unpack(const std::string&);
template std::optional<Failure> unpack(const std::string&);
template std::optional<Tally> unpack(const std::string&);

}  // namespace ddlrepl::core
