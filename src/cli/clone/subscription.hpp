// The subscription that carries on from the clone's slot.
#pragma once

#include "cli/clone/source.hpp"

namespace ddlrepl::cli::clone {

// How the subscriber's server reaches the publisher.
std::string subscription_connection(const CommandOptions& options, const Endpoint& publisher);

// Has the subscriber's server try that connection. Returns the error, if there is one.
std::optional<std::string> try_connection(Connection& subscriber, const std::string& connection);

// Refreshes materialized views and creates the subscription, in one transaction. The slot stays if that commits.
void subscribe(CloneSource& source, const Endpoint& publisher, Connection& subscriber, const CommandOptions& options);

// Returns whether the subscription has begun to stream within half a minute.
bool wait_for_stream(Connection& subscriber, const std::string& name);

}  // namespace ddlrepl::cli::clone
