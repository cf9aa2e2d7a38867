// ddlrepl diff
#pragma once

#include "cli/options.hpp"

namespace ddlrepl::cli::diff {

// Prints the differences, and returns whether there are none.
bool run(const CommandOptions& options);

}  // namespace ddlrepl::cli::diff
