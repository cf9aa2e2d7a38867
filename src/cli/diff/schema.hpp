// Reading the objects of both databases, and comparing them.
#pragma once

#include "cli/diff/compare.hpp"
#include "cli/diff/ignore.hpp"
#include "cli/scope.hpp"

namespace ddlrepl::cli::diff {

std::vector<Difference> compare_schemas(Connection& publisher, Connection& subscriber, const PublicationScope& scope,
                                        const IgnorePatterns& ignored);

}  // namespace ddlrepl::cli::diff
