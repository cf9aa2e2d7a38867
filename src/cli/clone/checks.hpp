// What has to be right before a clone starts.
#pragma once

#include "cli/endpoint.hpp"

namespace ddlrepl::cli::clone {

// Fails with every problem that it finds. Changes nothing.
void check(const CommandOptions& options, const Endpoint& publisher, Connection& subscriber);

}  // namespace ddlrepl::cli::clone
