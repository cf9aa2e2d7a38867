// The pause of writes, in which all the databases of a run change their primary.
#pragma once

#include <list>

#include "cli/switchover/handover.hpp"
#include "cli/switchover/pooler.hpp"

namespace ddlrepl::cli::switchover {

// When it returns, the old primaries are fenced, the new ones take writes, and the pooler has been told so.
// `check_in_pause` is called when nothing writes any more.
void hand_over(std::list<Handover>& handovers, const CommandOptions& options, Pooler& pooler,
               SwitchoverProgress& progress, const std::function<void()>& check_in_pause);

}  // namespace ddlrepl::cli::switchover
