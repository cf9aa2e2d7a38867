// ddlrepl switchover
//
// It first proves that the subscriber follows the old primary, and has the same schema and rows, while writes go on.
// Then writes are paused by a call of ddlrepl.fence that has not committed: writers wait for it, and go on unharmed if
// it rolls back. When the subscriber has everything, two commits follow. The first fences the old primary and stores a
// journal there. The second, on the new primary, detaches the subscription from its slot, and is the point of no
// return. A run that finds the journal and a detached subscription finishes the job; any other run starts from the
// beginning.
#pragma once

#include "cli/options.hpp"

namespace ddlrepl::cli::switchover {

// Returns whether the subscriber is now the primary. If not, it has said why, and which node takes writes.
bool run(const CommandOptions& options);

}  // namespace ddlrepl::cli::switchover
