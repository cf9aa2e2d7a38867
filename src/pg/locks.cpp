#include "pg/locks.hpp"

#include "pg/giving_way.hpp"
#include "pg/hooks.hpp"

extern "C" {
#include "storage/proc.h"
#include "storage/sinval.h"
#include "utils/timeout.h"
}

namespace ddlrepl::pg {
namespace {

// Tables whose writers do not give way may never all be free at once. After so many waits the locks are kept.
constexpr int kWaitsWithEmptyHands = 20;

constexpr int kChecksPerDeadlockTimeout = 4;

// The victim of a deadlock is the session that finds it, and each session looks once, deadlock_timeout after it began
// to wait. A session that looks at once, and then again and again, is therefore the victim of any deadlock that it is
// part of.
class DeadlockWatch {
 public:
  // The watch lasts until the transaction ends.
  static void start() {
    if (IsInParallelMode()) return;  // No setting can be changed then.
    guarded([] {
      if (timer_ == MAX_TIMEOUTS) install();
      if (period_ == 0) period_ = std::max(DeadlockTimeout / kChecksPerDeadlockTimeout, 1);
      enable_timeout_after(timer_, period_);
      set_config_option("deadlock_timeout", "1", PGC_SUSET, PGC_S_SESSION, GUC_ACTION_LOCAL, true, 0, false);
    });
  }

 private:
  static void install() {
    timer_ = RegisterTimeout(USER_TIMEOUT, look);
    listen(Phase::deadlock_watch, {.transaction = on_transaction, .subtransaction_abort = restart});
  }

  static void on_transaction(XactEvent event) {
    if (period_ == 0 || (event != XACT_EVENT_COMMIT && event != XACT_EVENT_ABORT && event != XACT_EVENT_PREPARE))
      return;
    disable_timeout(timer_, false);
    period_ = 0;
  }

  // An error stops all timers, and the transaction may go on from a savepoint.
  static void restart(SubTransactionId) {
    if (period_ != 0) enable_timeout_after(timer_, period_);
  }

  // This runs in a signal handler.
  static void look() {
    if (MyProc != nullptr && MyProc->waitLock != nullptr) CheckDeadLockAlert();
    enable_timeout_after(timer_, period_);
  }

  static inline TimeoutId timer_ = MAX_TIMEOUTS;
  static inline int period_ = 0;  // in milliseconds; zero while nothing is watched
};

// The locks that one call of acquire_together has taken so far.
class Hand {
 public:
  // Returns the first lock that is not free, or null.
  const Lock* try_all(const std::vector<Lock>& locks) {
    for (const Lock& lock : locks)
      if (!take(lock, false)) return &lock;
    return nullptr;
  }

  void wait_for(const Lock& lock) {
    DeadlockWatch::start();
    take(lock, true);
  }

  void release() {
    for (auto* locks : {&taken_, &taken_again_})
      for (const Lock& lock : std::exchange(*locks, {})) PG(LockRelease(&lock.tag, lock.mode, false));
  }

  const std::vector<Lock>& taken() const { return taken_; }

 private:
  bool take(const Lock& lock, bool wait) {
    const LockAcquireResult result = PG(LockAcquire(&lock.tag, lock.mode, false, !wait));
    if (result == LOCKACQUIRE_OK) taken_.push_back(lock);
    if (result == LOCKACQUIRE_ALREADY_HELD || result == LOCKACQUIRE_ALREADY_CLEAR) taken_again_.push_back(lock);
    return result != LOCKACQUIRE_NOT_AVAIL;
  }

  std::vector<Lock> taken_;
  std::vector<Lock> taken_again_;  // The server counts, and frees a lock only when it has been released as often.
};

}  // namespace

Lock relation_lock(Oid relation, LOCKMODE mode) {
  Lock lock{.tag = {}, .mode = mode};
  SET_LOCKTAG_RELATION(lock.tag, MyDatabaseId, relation);
  return lock;
}

Lock object_lock(const ObjectAddress& object, LOCKMODE mode) {
  Lock lock{.tag = {}, .mode = mode};
  SET_LOCKTAG_OBJECT(lock.tag, MyDatabaseId, object.classId, object.objectId, object.objectSubId);
  return lock;
}

std::size_t acquire_together(const std::function<std::vector<Lock>()>& wanted) {
  Hand hand;
  RequestToGiveWay request;
  for (int waits = 0;;) {
    const uint64 messages_before = SharedInvalidMessageCounter;
    const std::size_t held_before = hand.taken().size();
    const std::vector<Lock> locks = wanted();
    const Lock* busy = hand.try_all(locks);
    if (busy == nullptr && hand.taken().size() == held_before) break;
    if (busy != nullptr) {
      if (waits++ < kWaitsWithEmptyHands) hand.release();
      if (busy->tag.locktag_type == LOCKTAG_RELATION) request.before_waiting_for(busy->tag.locktag_field2);
      hand.wait_for(*busy);
    }
    PG(AcceptInvalidationMessages());
    if (busy == nullptr && messages_before == SharedInvalidMessageCounter) break;
  }
  // An application may come to wait for a table, and this transaction for that application.
  if (std::ranges::any_of(hand.taken(), [](const Lock& lock) { return lock.tag.locktag_type == LOCKTAG_RELATION; }))
    DeadlockWatch::start();
  return hand.taken().size();
}

}  // namespace ddlrepl::pg
