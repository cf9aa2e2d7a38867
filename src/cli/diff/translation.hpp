// Compares a stock PostgreSQL subscriber with what its Babelfish publisher translates to.
#pragma once

#include "cli/diff/compare.hpp"
#include "cli/diff/ignore.hpp"
#include "cli/connection.hpp"

namespace ddlrepl::cli::diff {

core::Schema read_translation(Connection& publisher, const IgnorePatterns& ignored);
core::Schema read_translated_copy(Connection& subscriber, const IgnorePatterns& ignored);

// SQL that gives a value of the publisher's column in the subscriber's type, by way of its text, as replication does.
std::string as_subscribers_type(const std::string& column, const std::string& type);

}  // namespace ddlrepl::cli::diff
