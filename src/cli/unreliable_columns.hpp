// Generated columns whose values do not follow from the row alone. The extension finds them.
#pragma once

#include "cli/diff/ignore.hpp"
#include "cli/scope.hpp"

namespace ddlrepl::cli {

// False for a database without ddlrepl, or with an older version of it.
bool can_find_unreliable_columns(Connection& server);

// `server` has the tables under the publisher's names, and `other_major` is the version of the other node.
std::vector<Problem> find_unreliable_columns(Connection& server, const std::vector<PublishedTable>& tables,
                                             int other_major, const diff::IgnorePatterns& ignored);

}  // namespace ddlrepl::cli
