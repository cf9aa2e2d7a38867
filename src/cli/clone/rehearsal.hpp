// No list holds all that a major version refuses of another's schema. So the schema is restored into a scratch database
// on the subscriber's server, which is removed again.
#pragma once

#include "cli/endpoint.hpp"
#include "cli/findings.hpp"
#include "cli/scope.hpp"

namespace ddlrepl::cli::clone {

// Adds a finding for each object that cannot be created there, that comes out differently, or that takes no rows.
void rehearse(Findings& findings, const CommandOptions& options, const Endpoint& publisher, const Endpoint& subscriber,
              const PublicationScope& scope);

}  // namespace ddlrepl::cli::clone
