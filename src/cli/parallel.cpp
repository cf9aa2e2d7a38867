#include "cli/parallel.hpp"

#include <mutex>
#include <thread>
#include <vector>

#include "cli/interrupt.hpp"

namespace ddlrepl::cli {

void run_in_parallel(std::size_t threads, const std::function<void(std::size_t)>& work) {
  std::exception_ptr first_error;
  std::mutex mutex;
  const auto attempt = [&](const std::function<void()>& action) {
    try {
      action();
    } catch (...) {
      const std::lock_guard lock(mutex);
      if (!first_error) first_error = std::current_exception();
      interrupt();
    }
  };
  std::vector<std::thread> running;
  attempt([&] {
    for (std::size_t i = 0; i < threads; i++) running.emplace_back(attempt, [&, i] { work(i); });
  });
  for (std::thread& thread : running) thread.join();
  if (first_error) std::rethrow_exception(first_error);
}

}  // namespace ddlrepl::cli
