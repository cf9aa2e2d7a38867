// Ctrl-C. A signal only sets a flag, and every wait then throws, so that destructors clean up.
#pragma once

#include <exception>

namespace ddlrepl::cli {

struct Interrupted : std::exception {
  const char* what() const noexcept override { return "interrupted"; }
};

void catch_signals();

// Ends the work of all threads, as a signal does.
void interrupt();

void check_interrupt();

// Waits until the descriptor has one of poll's events, or a tenth of a second has passed. -1 only waits.
void wait_briefly(int descriptor = -1, short events = 0);

// While it lives, this thread's waits go on after an interrupt.
class CleaningUp {
 public:
  CleaningUp();
  CleaningUp(const CleaningUp&) = delete;
  CleaningUp& operator=(const CleaningUp&) = delete;
  ~CleaningUp();
};

}  // namespace ddlrepl::cli
