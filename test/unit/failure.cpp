#include "core/failure.hpp"

#include <catch2/catch.hpp>
#include <nlohmann/json.hpp>

using namespace ddlrepl::core;

TEST_CASE("a failure that repeats keeps its start, and another does not") {
  const Failure first = following_on(FailureKind::apply, {}, {.progress = 10, .last_at = 5}, 999 * kSecond);
  CHECK(first.patience == kSecond);
  CHECK(following_on(FailureKind::apply, first, {.progress = 10, .last_at = 9}, 0).since == 5);
  CHECK(following_on(FailureKind::apply, first, {.progress = 11, .last_at = 9}, 0).since == 9);
  CHECK(following_on(FailureKind::apply, first, {.progress = 10, .last_at = 9, .event_id = 3}, 0).since == 9);
}

TEST_CASE("a row's failure is over when the stream has passed it, and not when a worker has merely lived long") {
  const Failure failure{.progress = 10, .received = 20, .patience = kSecond};
  WorkerState worker{.running = true, .age = 99 * kSecond, .progress = 10, .received = 25, .keepalive = 20};
  CHECK_FALSE(is_over(FailureKind::apply, failure, worker));
  worker.keepalive = 25;
  CHECK(is_over(FailureKind::apply, failure, worker));
  CHECK(is_over(FailureKind::apply, failure, {.progress = 11}));
}

TEST_CASE("a lost connection is over with the next one, unless each of them fails") {
  const Failure lost = following_on(FailureKind::connection, {}, {.received = 20}, kSecond);
  const WorkerState connected{.running = true, .age = kSecond, .received = 20, .keepalive = 20};
  CHECK_FALSE(is_over(FailureKind::connection, lost, {.running = true, .age = 99 * kSecond}));
  CHECK(is_over(FailureKind::connection, lost, connected));
  const Failure again = following_on(FailureKind::connection, lost, {.received = 20}, kSecond);
  CHECK_FALSE(is_over(FailureKind::connection, again, connected));
}

TEST_CASE("a worker that collides with its failed predecessor does not hide that failure") {
  const Failure apply{.last_at = 10 * kSecond};
  CHECK_FALSE(supersedes({.last_at = 9 * kSecond}, apply));
  CHECK_FALSE(supersedes({.last_at = 10 * kSecond + 10'000}, apply));
  CHECK(supersedes({.last_at = 15 * kSecond}, apply));
}

TEST_CASE("counted errors stand until the subscription gets on") {
  const WorkerState retrying{.running = true, .idle = true, .age = 3 * kSecond, .progress = 10, .received = 20};
  CHECK(recount({}, 1000, retrying, 1).unresolved == 0);  // They are from the past, for all that is known.
  const Tally failing = recount(Tally{.errors = 1000, .progress = 10}, 1002, retrying, 1);
  CHECK(failing.unresolved == 2);
  CHECK(recount(failing, 1002, retrying, 2) == failing);
  CHECK(recount(failing, 0, retrying, 2).unresolved == 2);  // The statistics were reset.
  CHECK(recount(failing, 1003, {.progress = 11}, 2).unresolved == 0);
}

TEST_CASE("records survive packing, and damage gives none") {
  const std::string bytes = pack(Failure{.error = "\xff not UTF-8", .rule = 4});
  CHECK(unpack<Failure>(bytes).value().error == "\xff not UTF-8");
  for (std::size_t size = 0; size < bytes.size(); size++) CHECK_FALSE(unpack<Failure>(bytes.substr(0, size)));
}

TEST_CASE("records keep the whole range of their numbers, and their booleans") {
  const Failure failure = unpack<Failure>(pack(Failure{.progress = UINT64_MAX, .since = -5, .rule = 24})).value();
  CHECK(failure.progress == UINT64_MAX);
  CHECK(failure.since == -5);
  CHECK(failure.rule == 24);
  CHECK(unpack<SlotLook>(pack(SlotLook{.answered = true})).value().answered);
}

TEST_CASE("a failure that lacks some fields is read, as earlier versions wrote it") {
  for (const std::size_t size : {0, 23, 24, 255, 256, 65535, 65536}) {
    std::string bytes;
    nlohmann::json::to_cbor({{"error", std::string(size, 'x')},
                             {"since", -1 - std::int64_t(size)},
                             {"rule", size},
                             {"progress", UINT64_MAX}},
                            bytes);
    const Failure failure = unpack<Failure>(bytes).value();
    CHECK(failure.error == std::string(size, 'x'));
    CHECK(failure.since == -1 - std::int64_t(size));
    CHECK(failure.rule == std::int64_t(size));
    CHECK(failure.progress == UINT64_MAX);
  }
}
