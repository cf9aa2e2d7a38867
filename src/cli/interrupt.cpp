#include "cli/interrupt.hpp"

#include <poll.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <initializer_list>
#include <utility>

namespace ddlrepl::cli {
namespace {

std::atomic<bool> interrupted{false};
thread_local int cleaning_up = 0;
std::optional<std::chrono::steady_clock::time_point> current_deadline;

}  // namespace

void catch_signals() {
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    const auto before = std::signal(signal, [](int) { interrupt(); });
    if (signal == SIGHUP && before == SIG_IGN) std::signal(signal, SIG_IGN);  // under nohup
  }
  std::signal(SIGPIPE, SIG_IGN);
}

void interrupt() { interrupted = true; }

void check_interrupt() {
  if (cleaning_up > 0) return;
  if (interrupted) throw Interrupted();
  if (current_deadline && std::chrono::steady_clock::now() > *current_deadline) throw TimedOut();
}

void forget_interrupt() { interrupted = false; }

Deadline::Deadline(int seconds)
    : outer_(std::exchange(current_deadline, Clock::now() + std::chrono::seconds(seconds))) {}
Deadline::~Deadline() { current_deadline = outer_; }

void sleep_for(std::chrono::milliseconds duration) {
  poll(nullptr, 0, static_cast<int>(std::min(duration, std::chrono::milliseconds(100)).count()));
  check_interrupt();
}

void sleep_in_proportion(std::chrono::steady_clock::duration waited) {
  sleep_for(std::chrono::duration_cast<std::chrono::milliseconds>(waited / 20) + std::chrono::milliseconds(1));
}

void wait_briefly(int descriptor, short events) {
  pollfd wanted{descriptor, events, 0};
  poll(&wanted, 1, 100);
  check_interrupt();
}

CleaningUp::CleaningUp() { cleaning_up++; }
CleaningUp::~CleaningUp() { cleaning_up--; }

}  // namespace ddlrepl::cli
