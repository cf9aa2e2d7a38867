// ddlrepl clone
#pragma once

#include "cli/options.hpp"

namespace ddlrepl::cli::clone {

// Returns whether it succeeded. If not, it has said why and how to start again.
bool run(const CommandOptions& options);

}  // namespace ddlrepl::cli::clone
