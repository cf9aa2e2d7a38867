// Comparing schemas while migrations run.
#pragma once

#include "cli/diff/rows.hpp"

namespace ddlrepl::cli::diff {

// Begins a transaction on each side, with a savepoint named "unlocked".
void take_snapshots(Connection& publisher, Connection& subscriber);

// It waits for the subscriber first. `scope` becomes what the publications cover.
std::vector<Difference> compare_schemas_live(const RowComparison& comparison, PublicationScope& scope);

}  // namespace ddlrepl::cli::diff
