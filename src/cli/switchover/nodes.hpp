// The two databases of a switchover.
#pragma once

#include "cli/endpoint.hpp"

namespace ddlrepl::cli::switchover {

struct SwitchoverNodes {
  const Endpoint& old_endpoint;
  const Endpoint& new_endpoint;
  Connection old_primary;
  Connection new_primary;
};

// A session that may write behind a fence, and whose statements are not captured and fire no ordinary trigger.
Connection open_session(const Endpoint& endpoint);

// Opens a session on each node. Their commits are flushed, but wait for a synchronous standby only where
// standbys.hpp says so.
SwitchoverNodes open_nodes(const Endpoint& old_endpoint, const Endpoint& new_endpoint);

// Waits until no other switchover or mend is at work on either node, not even the last statement of one that was
// killed.
void lock_nodes(SwitchoverNodes& nodes);
void lock_node(Connection& node);

// Waits until the slot is not in use, and drops it. Does nothing if this database has no such slot.
void drop_slot(Connection& connection, const std::string& slot);

// A line on standard output, unless that is kept for a result.
void print_step(const std::string& text);
void print_steps_to_standard_error();

}  // namespace ddlrepl::cli::switchover
