// Reading the objects of both databases, and comparing them.
#pragma once

#include "cli/diff/rows.hpp"

namespace ddlrepl::cli::diff {

std::vector<Difference> compare_schemas(Connection& publisher, Connection& subscriber, const PublicationScope& scope,
                                        const IgnorePatterns& ignored);

// Begins a transaction on each side, with a savepoint named "unlocked".
void take_snapshots(Connection& publisher, Connection& subscriber);

// Compares while migrations run. It waits for the subscriber first. `scope` becomes what the publications cover.
std::vector<Difference> compare_schemas_live(const RowComparison& comparison, PublicationScope& scope);

}  // namespace ddlrepl::cli::diff
