// ddlrepl follow
#pragma once

#include "cli/options.hpp"

namespace ddlrepl::cli::follow {

// Feeds the subscriber until a signal or a switchover ends it. It throws a failure that waiting cannot cure.
void run(const CommandOptions& options);

}  // namespace ddlrepl::cli::follow
