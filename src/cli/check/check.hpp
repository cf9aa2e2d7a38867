// ddlrepl check
#pragma once

#include "cli/options.hpp"

namespace ddlrepl::cli::check {

// Prints the findings, and returns whether there are none. Changes nothing.
bool run(const CommandOptions& options);

}  // namespace ddlrepl::cli::check
