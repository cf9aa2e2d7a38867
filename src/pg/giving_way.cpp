// The library has no shared memory unless it is preloaded, so a request is made of locks. One says that there is a
// request, and is cheap for writers to test. One more for each table holds the length of the rest in its tag.
#include "pg/giving_way.hpp"

#include "pg/compat.hpp"
#include "pg/hooks.hpp"

namespace ddlrepl::pg {
namespace {

constexpr int kWaitsBeforeAsking = 2;
constexpr long kShortestRestMs = 10;
constexpr long kLongestRestMs = 2000;
constexpr int kRequestSubId = 5;  // the objsubid in pg_locks

// Only locks on relations have a fast path that avoids the shared lock table. No relation has this OID.
LOCKTAG signal_tag() {
  constexpr Oid kNoRelation = 2;
  return relation_lock(kNoRelation, NoLock).tag;
}

long rest_after_commit = 0;
void (*reach_writers_of)(Oid table) = nullptr;

bool has_written_to(Oid table) {
  const LOCKTAG tag = relation_lock(table, NoLock).tag;
  return compat::holds_lock(tag, RowExclusiveLock);
}

// These are plain server calls.
long requested_rest() {
  const LOCKTAG signal = signal_tag();
  if (LockAcquire(&signal, RowExclusiveLock, false, true) != LOCKACQUIRE_NOT_AVAIL) {
    LockRelease(&signal, RowExclusiveLock, false);
    return 0;
  }
  long rest = 0;
  const LockData* all = GetLockStatusData();
  for (int i = 0; i < all->nelements; i++) {
    const LOCKTAG& tag = all->locks[i].locktag;
    if (tag.locktag_type == LOCKTAG_OBJECT && tag.locktag_field1 == MyDatabaseId &&
        tag.locktag_field4 == kRequestSubId && has_written_to(tag.locktag_field2))
      rest = std::clamp<long>(tag.locktag_field3, rest, kLongestRestMs);
  }
  return rest;
}

// No error may be raised after the commit, so this does not look whether the request still stands.
void rest() { pg_usleep(std::exchange(rest_after_commit, 0) * 1000); }

void on_transaction(XactEvent event) {
  if (event == XACT_EVENT_ABORT) rest_after_commit = 0;
  if (event != XACT_EVENT_PRE_COMMIT || !OidIsValid(MyDatabaseId) || !TransactionIdIsValid(GetTopTransactionIdIfAny()))
    return;
  rest_after_commit = requested_rest();
  if (rest_after_commit > 0) listen(Phase::giving_way, {.transaction = on_transaction, .locks_released = rest});
}

}  // namespace

void install_giving_way(void (*reach_writers)(Oid)) {
  reach_writers_of = reach_writers;
  listen(Phase::giving_way, {.transaction = on_transaction});
}

RequestToGiveWay::~RequestToGiveWay() {
  if (!unwinding()) withdraw();
}

void RequestToGiveWay::withdraw() {
  for (const LOCKTAG& tag : std::exchange(held_, {})) LockRelease(&tag, ShareLock, false);
}

void RequestToGiveWay::before_waiting_for(Oid table) {
  tables_.insert(table);
  if (waits_++ == 0) first_wait_ = GetCurrentTimestamp();
  if (waits_ <= kWaitsBeforeAsking) return;
  withdraw();
  for (Oid each : tables_)
    if (reached_.insert(each).second) reach_writers_of(each);
  const long rest = std::clamp(2 * TimestampDifferenceMilliseconds(first_wait_, GetCurrentTimestamp()), kShortestRestMs,
                               kLongestRestMs);
  for (Oid each : tables_) held_.push_back(object_lock({each, static_cast<Oid>(rest), kRequestSubId}, NoLock).tag);
  held_.push_back(signal_tag());
  for (const LOCKTAG& tag : held_) PG(LockAcquire(&tag, ShareLock, false, false));
}

}  // namespace ddlrepl::pg
