// The settings of two servers that change what queries answer. No command carries them.
#pragma once

#include "cli/endpoint.hpp"
#include "cli/findings.hpp"

namespace ddlrepl::cli::check {

// A setting that the publisher's database has for itself is left out, since clone --create and switchover carry it.
void same_server_settings(Findings& findings, const Endpoint& publisher, const Endpoint& subscriber);

}  // namespace ddlrepl::cli::check
