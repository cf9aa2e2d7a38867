// --reverse: the old primary follows the new one.
#pragma once

#include "cli/mappings.hpp"
#include "cli/switchover/journal.hpp"
#include "cli/switchover/nodes.hpp"

namespace ddlrepl::cli::switchover {

// The slot is named after the node that will read it, so one of that name cannot be another consumer's.
std::string reverse_slot_name(Connection& old_primary);

// Publishes the new primary as the old one is published, unless it is already. Returns whether it had to.
bool publish_new_primary(SwitchoverNodes& nodes, const std::string& publication);

// Makes the slot on the new primary, and tells its sessions what an older old primary lacks.
void create_reverse_slot(SwitchoverNodes& nodes, const std::string& slot, const std::string& subscription);

struct KeptOptions {
  std::string clause{};  // for the WITH clause of the old primary's subscription
  Strings left_out{};    // those that its version lacks
};

// The options of the new primary's subscription that are not at their defaults.
KeptOptions options_for_way_back(SwitchoverNodes& nodes, const std::string& subscription);

// The new primary's mappings, turned round. Fails if a role there stands for several that the old primary tells apart.
NameMappings mappings_for_way_back(SwitchoverNodes& nodes);

// Subscribes the old primary from the journal's position on, in a transaction that it leaves open.
void subscribe_old_primary(SwitchoverNodes& nodes, const SwitchoverJournal& journal, const CommandOptions& options);

bool publishes_via_root(Connection& connection, const Strings& publications);

// The names under which a publication FOR ALL TABLES sends rows.
Strings tables_as_published(Connection& connection, bool via_root);

}  // namespace ddlrepl::cli::switchover
