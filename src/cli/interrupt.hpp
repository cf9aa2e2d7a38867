// Ctrl-C. A signal only sets a flag, and every wait then throws, so that destructors clean up.
#pragma once

#include <chrono>
#include <exception>
#include <functional>
#include <optional>

namespace ddlrepl::cli {

struct Interrupted : std::exception {
  const char* what() const noexcept override { return "interrupted"; }
};

struct TimedOut : std::exception {
  const char* what() const noexcept override { return "timed out"; }
};

void catch_signals();

using Clock = std::chrono::steady_clock;

// While it lives, waits throw TimedOut after so long, as they throw Interrupted after a signal. Make it while only one
// thread runs.
class Deadline {
 public:
  explicit Deadline(int seconds);
  Deadline(const Deadline&) = delete;
  Deadline& operator=(const Deadline&) = delete;
  ~Deadline();

 private:
  std::optional<Clock::time_point> outer_;
};

inline void within(int seconds, const std::function<void()>& wait) {
  const Deadline deadline(seconds);
  wait();
}

// Ends the work of all threads, as a signal does.
void interrupt();

void check_interrupt();
void forget_interrupt();

// Waits until the descriptor has one of poll's events, or a tenth of a second has passed. -1 only waits.
void wait_briefly(int descriptor = -1, short events = 0);

// Sleeps so long, but for no more than a tenth of a second.
void sleep_for(std::chrono::milliseconds duration);

// Sleeps between two looks at a condition, so that a short wait ends promptly and a long one costs the server little.
void sleep_in_proportion(Clock::duration waited);

// While it lives, this thread's waits go on after an interrupt.
class CleaningUp {
 public:
  CleaningUp();
  CleaningUp(const CleaningUp&) = delete;
  CleaningUp& operator=(const CleaningUp&) = delete;
  ~CleaningUp();
};

}  // namespace ddlrepl::cli
