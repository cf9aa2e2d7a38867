// Threads for --jobs.
#pragma once

#include <functional>

namespace ddlrepl::cli {

// Calls `work` with each number below `threads`, all at once. The first exception interrupts the other threads, and is
// thrown again when they have ended.
void run_in_parallel(std::size_t threads, const std::function<void(std::size_t)>& work);

}  // namespace ddlrepl::cli
