// ddlrepl mend
//
// The subscription gets a new slot. While it is disabled, the subscriber is compared with the snapshot at which that
// slot begins, and the tables that differ are copied from it. The gap stays on record until a last comparison, under
// writes, has found the two the same. So a run that is cut short is finished by another.
#pragma once

#include "cli/options.hpp"

namespace ddlrepl::cli::mend {

// Returns whether the subscriber has everything again. If not, it has said why.
bool run(const CommandOptions& options);

}  // namespace ddlrepl::cli::mend
