// A copy leaves generated columns to the subscriber, whose version or settings may give them other values.
#pragma once

#include "cli/diff/ignore.hpp"
#include "cli/scope.hpp"

namespace ddlrepl::cli::clone {

// The subscriber's table has just been given the rows that the publisher's connection sees under the table's filter.
std::optional<Problem> find_other_generated_values(Connection& publisher, Connection& subscriber, PublishedTable table,
                                                   const diff::IgnorePatterns& ignored);

}  // namespace ddlrepl::cli::clone
