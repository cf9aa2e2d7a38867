// Records why a subscription's workers fail. This runs in the workers, and uses no catalog.
#pragma once

#include "core/event.hpp"
#include "pg/error.hpp"

namespace ddlrepl::subscription {

// From now on, records whatever error ends this process, if it is a subscription's worker.
void record_worker_failures();

// Whether every worker of this server does that, from its start.
bool all_failures_are_recorded();

// `rule` is the rule that stops the event, or zero.
void record_failure(const core::Event& event, const ErrorData& error, int64 rule);
void record_success(const core::Event& event);

}  // namespace ddlrepl::subscription
