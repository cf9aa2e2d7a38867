// Ctrl-C. A signal only sets a flag, and every wait then throws, so that destructors clean up.
#pragma once

#include <chrono>
#include <exception>
#include <optional>

namespace ddlrepl::cli {

struct Interrupted : std::exception {
  const char* what() const noexcept override { return "interrupted"; }
};

struct TimedOut : std::exception {
  const char* what() const noexcept override { return "timed out"; }
};

void catch_signals();

// After this time, waits throw TimedOut as they throw Interrupted after a signal. Set it while only one thread runs.
void set_deadline(std::optional<std::chrono::steady_clock::time_point> deadline);

// Ends the work of all threads, as a signal does.
void interrupt();

void check_interrupt();
void forget_interrupt();

// Waits until the descriptor has one of poll's events, or a tenth of a second has passed. -1 only waits.
void wait_briefly(int descriptor = -1, short events = 0);

// Sleeps so long, but for no more than a tenth of a second.
void sleep_for(std::chrono::milliseconds duration);

// Sleeps between two looks at a condition, so that a short wait ends promptly and a long one costs the server little.
void sleep_in_proportion(std::chrono::steady_clock::duration waited);

// While it lives, this thread's waits go on after an interrupt.
class CleaningUp {
 public:
  CleaningUp();
  CleaningUp(const CleaningUp&) = delete;
  CleaningUp& operator=(const CleaningUp&) = delete;
  ~CleaningUp();
};

}  // namespace ddlrepl::cli
