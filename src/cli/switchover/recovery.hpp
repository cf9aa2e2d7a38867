// What becomes of a switchover that has failed.
#pragma once

#include <list>

#include "cli/switchover/pooler.hpp"
#include "cli/switchover/progress.hpp"

namespace ddlrepl::cli::switchover {

struct Recovery {
  std::optional<Primary> primary;  // nothing if the command cannot tell
  std::string advice;              // what the user must know
};

// Undoes the switchover unless it is past its point of no return, and tells the pooler which server is the primary. The
// run's own connections must have been closed.
Recovery recover(std::list<DatabaseMove>& moves, const SwitchoverProgress& progress, Pooler& pooler);

}  // namespace ddlrepl::cli::switchover
