// The roles that clone --create makes.
#pragma once

#include "cli/connection.hpp"

namespace ddlrepl::cli::clone {

// The statements that make the roles that the subscriber lacks, with their passwords, comments and settings, and the
// memberships that it lacks. A role that the subscriber already has keeps its own attributes. The result holds password
// verifiers, so it must stay out of logs.
std::string roles_script(Connection& publisher, Connection& subscriber, std::vector<Problem>& warnings);

}  // namespace ddlrepl::cli::clone
