#include "pg/patience.hpp"

#include "pg/background.hpp"
#include "pg/session.hpp"

extern "C" {
#include "storage/proc.h"
}

namespace ddlrepl::pg {
namespace {

constexpr int kBriefWaitMs = 100;
constexpr int kLongestPauseMs = 1000;

}  // namespace

void retry_until_locks_are_free(const std::function<void()>& body, const std::function<void()>& on_wait) {
  const int limit = LockTimeout;
  const TimestampTz began = GetCurrentTimestamp();
  for (int pause = kBriefWaitMs;; pause = std::min(2 * pause, kLongestPauseMs)) {
    try {
      return in_subtransaction([&] {
        Settings settings;
        settings.force("lock_timeout", std::to_string(kBriefWaitMs));
        // The check for deadlocks is also what makes autovacuum give way.
        settings.force("deadlock_timeout", std::to_string(kBriefWaitMs / 2));
        body();
      });
    } catch (const Error& error) {
      const int code = error.data().sqlerrcode;
      if (code != ERRCODE_LOCK_NOT_AVAILABLE && code != ERRCODE_T_R_DEADLOCK_DETECTED) throw;
      if (limit > 0 && TimestampDifferenceExceeds(began, GetCurrentTimestamp(), limit)) throw;
    }
    on_wait();
    sleep(pause);
  }
}

}  // namespace ddlrepl::pg
