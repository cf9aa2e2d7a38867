// Why a subscription does not get on, and when that is over. A failure ends its worker, and a new one tries again, so
// the worker that is running at some moment says little by itself. Times are in microseconds, and points in time
// count from 2000.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace ddlrepl::core {

constexpr std::int64_t kSecond = 1'000'000;

// What can be seen of a subscription's worker from outside.
struct WorkerState {
  bool running = false;
  bool idle = false;  // It waits for the publisher.
  std::int64_t age = 0;
  std::uint64_t progress = 0;   // the end of the last transaction that any worker of the subscription has committed
  std::uint64_t received = 0;   // the position of the last message, which may not have been applied
  std::uint64_t keepalive = 0;  // the position of the last keepalive; what committed before that has been applied
};

enum class FailureKind { apply, connection, copy };

// An error that has ended a worker. Its transaction rolls back, so this is kept in a file.
struct Failure {
  std::uint64_t progress = 0;  // as in WorkerState
  std::uint64_t received = 0;  // likewise
  std::int64_t since = 0;
  std::int64_t last_at = 0;
  std::int64_t patience = 0;  // A worker that is older than this has got further than the one that failed.
  std::int64_t event_id = 0;
  std::string origin{};  // empty unless an event failed
  std::string ddl_text{};
  std::string error{};
  std::string hint{};
  std::int64_t rule = 0;  // the rule that stops the event, if that is why it fails
};

// Fills in `since` and `patience`, from the failure that was on record and the age of the worker that has failed now.
Failure following_on(FailureKind kind, const std::optional<Failure>& before, Failure failure, std::int64_t age);

bool is_over(FailureKind kind, const Failure& failure, const WorkerState& worker);

// Whether a failure to connect is to be reported in place of an earlier failure to apply. A worker that starts just
// after a failure may find the slot or the origin still held by its predecessor, and that is no news.
bool supersedes(const Failure& connection, const Failure& apply);

// Where the library is not preloaded, errors can only be counted. This is what the last look at the count has shown.
struct Tally {
  std::int64_t errors = 0;
  std::uint64_t progress = 0;
  std::int64_t unresolved = 0;  // how many of the errors have come since the worker last got on
  std::int64_t since = 0;
  std::int64_t last_at = 0;

  bool operator==(const Tally&) const = default;
};

Tally recount(const std::optional<Tally>& before, std::int64_t errors, const WorkerState& worker, std::int64_t now);

// What the last look at a subscription's slot on the publisher has shown.
struct SlotLook {
  std::int64_t at = 0;
  bool answered = false;  // The publisher could be asked.
  std::string error{};    // why the slot cannot be read; empty if it can
  std::string hint{};
};

// These are for Failure, Tally and SlotLook. Damaged bytes unpack to nothing.
template <class Record>
std::string pack(const Record& record);
template <class Record>
std::optional<Record> unpack(const std::string& bytes);

}  // namespace ddlrepl::core
