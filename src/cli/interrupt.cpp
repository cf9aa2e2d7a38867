#include "cli/interrupt.hpp"

#include <poll.h>

#include <atomic>
#include <csignal>
#include <initializer_list>

namespace ddlrepl::cli {
namespace {

std::atomic<bool> interrupted{false};
thread_local int cleaning_up = 0;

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
  if (interrupted && cleaning_up == 0) throw Interrupted();
}

void wait_briefly(int descriptor, short events) {
  pollfd wanted{descriptor, events, 0};
  poll(&wanted, 1, 100);
  check_interrupt();
}

CleaningUp::CleaningUp() { cleaning_up++; }
CleaningUp::~CleaningUp() { cleaning_up--; }

}  // namespace ddlrepl::cli
