// Whether pg_dump and pg_restore are of a version that suits both servers.
#pragma once

#include "cli/connection.hpp"
#include "cli/findings.hpp"
#include "cli/options.hpp"

namespace ddlrepl::cli::clone {

void check_programs(Findings& findings, const CommandOptions& options, Connection& publisher, Connection& subscriber);

}  // namespace ddlrepl::cli::clone
