// A constraint that is NOT VALID lets old rows stay, but would keep their copies out.
#pragma once

#include "cli/connection.hpp"

namespace ddlrepl::cli {

// Runs `copy` while such constraints of the table, and of domains, are hidden. It needs an open transaction, so that no
// other session sees them hidden.
void without_unvalidated_constraints(Connection& target, const std::string& table, const std::function<void()>& copy);

// The way without a superuser, which locks the table's whole family. Returns the statements that add them again.
Strings drop_unvalidated_constraints(Connection& target, const std::string& table);

}  // namespace ddlrepl::cli
