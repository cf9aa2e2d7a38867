// ddlrepl clean-up
//
// The old primary's journal says what a switchover has left. It goes with the extension there, and so that is dropped
// last: a run that is cut short leaves all that the next one needs.
#pragma once

#include "cli/options.hpp"

namespace ddlrepl::cli::clean_up {

// Returns whether it succeeded. If not, it has said why.
bool run(const CommandOptions& options);

}  // namespace ddlrepl::cli::clean_up
