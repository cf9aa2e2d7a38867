// What has to be right before a switchover.
#pragma once

#include "cli/catch_up.hpp"
#include "cli/switchover/nodes.hpp"

namespace ddlrepl::cli::switchover {

struct SwitchoverLink {
  SubscriptionLink subscription;
  std::string publication;  // the one of its publications that carries everything
};

// The subscriptions between the nodes that the options choose. Fails if there is none.
std::vector<SubscriptionLink> chosen_links(SwitchoverNodes& nodes, const CommandOptions& options);

// The one of those that brings everything. Fails if there is none.
SwitchoverLink find_complete_link(SwitchoverNodes& nodes, const CommandOptions& options);

// Prints warnings, and fails with all the errors that it finds.
void check_nodes(SwitchoverNodes& nodes, const SwitchoverLink& link, const CommandOptions& options);

// Drops the slots that a switchover makes on the subscriber before its point of no return.
void drop_leftover_slots(SwitchoverNodes& nodes);

// The conditions that are cheap to test and can change at any time. The subscriber must have caught up, while nothing
// writes.
void check_again(SwitchoverNodes& nodes, const SwitchoverLink& link, bool reverse);

// It changes whenever the subscriber has left out or replaced an event because its DBA said so.
std::string count_decided_events(Connection& subscriber);

// Those of the publications that carry all changes to all tables.
Strings complete_publications(Connection& connection, const Strings& publications);

// Warns of what a subscriber in stock PostgreSQL lacks of a Babelfish database.
void list_untranslated(Connection& new_primary);

}  // namespace ddlrepl::cli::switchover
