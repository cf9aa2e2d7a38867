// A WAL sender of PostgreSQL 14 loses changes unless it has the library; see pg/short_rows.hpp. Without
// shared_preload_libraries it lacks it if it is older than ddlrepl.publish, or if its role has libraries of its own.
#pragma once

#include "subscription/publisher.hpp"

namespace ddlrepl::subscription {

// Why even a new sender would lose changes. Ask this first, since calling a function of ddlrepl's loads the library.
std::optional<pg::Message> find_lossy_sender(const Subscription& subscription, const Publisher& publisher);

// For a worker at an event, since whatever puts a table at risk comes with one. It ends the worker if a new sender
// would be safe, and fails if none would.
void require_safe_sender();

}  // namespace ddlrepl::subscription
