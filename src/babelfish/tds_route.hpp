// Replay over a TDS connection, from the apply worker's side. tds_session is the other end.
//
// The connection commits apart from the worker. So the worker uses it only while it has written nothing, and waits
// for the commit; and the connection's transaction leaves a receipt, which the worker removes in its own.
#pragma once

#include <functional>

#include "core/replay_plan.hpp"

namespace ddlrepl::babelfish {

void initialize_tds_route();

// Returns true if the commands have run over TDS, now or before a crash. If not, the worker has to run them.
// With `needs_worker`, only the renaming of a database takes this route.
bool run_over_tds(const core::Event& event, const core::step::Run& step, bool needs_worker,
                  const std::function<void()>& stop_copies);

}  // namespace ddlrepl::babelfish
