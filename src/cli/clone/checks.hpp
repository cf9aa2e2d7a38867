// What has to be right before a clone starts. None of these checks changes anything.
#pragma once

#include "cli/endpoint.hpp"
#include "cli/findings.hpp"

namespace ddlrepl::cli::clone {

void check_publisher(Findings& findings, const CommandOptions& options, Connection& publisher);
void check_subscriber(Findings& findings, const CommandOptions& options, const Endpoint& publisher,
                      const Endpoint& subscriber);

// What the publications leave behind; without publications, what one FOR ALL TABLES would.
void check_what_will_not_follow(Findings& findings, const CommandOptions& options, Connection& publisher);

}  // namespace ddlrepl::cli::clone
