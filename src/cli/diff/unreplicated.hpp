// --unreplicated: comparing what a switchover carries, but for the rows of unlogged tables.
#pragma once

#include "cli/diff/compare.hpp"
#include "cli/diff/ignore.hpp"
#include "cli/scope.hpp"

namespace ddlrepl::cli::diff {

std::vector<Difference> compare_unreplicated(Connection& publisher, Connection& subscriber,
                                             const PublicationScope& scope, const IgnorePatterns& ignored);

}  // namespace ddlrepl::cli::diff
