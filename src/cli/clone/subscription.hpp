// The subscription that carries on from the clone's slot.
#pragma once

#include "cli/clone/source.hpp"

namespace ddlrepl::cli::clone {

// How the subscriber's server reaches the publisher.
std::string subscription_connection(const CommandOptions& options, const Endpoint& publisher);

// Has the subscriber's server try that connection. Returns the error, if there is one.
std::optional<std::string> try_connection(Connection& subscriber, const std::string& connection);

// Creates a disabled subscription to a slot that exists. It does not connect, since the publisher's list of tables is
// today's, and not that of the slot's position. `options` go into its WITH clause.
void create_detached_subscription(Connection& subscriber, const std::string& name, const std::string& connection,
                                  const Strings& publications, const std::string& slot, const std::string& options);

// Enables such a subscription for `tables`, which already have their rows.
void start_subscription(Connection& subscriber, const std::string& name, const Strings& tables);

// Refreshes materialized views, creates the subscription and raises the fence, in one transaction. The slot stays if
// that commits.
void subscribe(CloneSource& source, const Endpoint& publisher, Connection& subscriber, const CommandOptions& options);

// Returns whether the subscription has begun to stream within half a minute.
bool wait_for_stream(Connection& subscriber, const std::string& name);

}  // namespace ddlrepl::cli::clone
