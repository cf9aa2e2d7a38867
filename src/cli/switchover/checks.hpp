// What has to be right before a switchover.
#pragma once

#include "cli/catch_up.hpp"
#include "cli/switchover/nodes.hpp"

namespace ddlrepl::cli::switchover {

struct SwitchoverLink {
  SubscriptionLink subscription;
  std::string publication;  // the one of its publications that carries everything
};

// Finds the subscription between the nodes. Prints warnings, and fails with all the errors that it finds.
SwitchoverLink check_nodes(SwitchoverNodes& nodes, const CommandOptions& options);

// Fails if the subscription leaves out a table of the old primary or, with `both_ways`, if the old primary lacks a
// table of the new one. The subscriber must have caught up, while no DDL runs.
void require_same_tables(SwitchoverNodes& nodes, const SwitchoverLink& link, bool both_ways);

// Warns of what a subscriber in stock PostgreSQL lacks of a Babelfish database.
void list_untranslated(Connection& new_primary);

}  // namespace ddlrepl::cli::switchover
