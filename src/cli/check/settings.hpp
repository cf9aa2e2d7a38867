// The settings of two servers that change what queries answer. No command carries them.
#pragma once

#include "cli/endpoint.hpp"
#include "cli/findings.hpp"
#include "cli/scope.hpp"

namespace ddlrepl::cli::check {

// A setting that the publisher's database has for itself is left out, since clone --create and switchover carry it.
void same_server_settings(Findings& findings, const Endpoint& publisher, const Endpoint& subscriber);

// A subscription refuses such `tables` too, but only after they have been copied. `carries_settings` is for a clone
// that gives the subscriber the settings of the publisher's database.
void amounts_are_read_alike(Findings& findings, Connection& publisher, const Endpoint& subscriber,
                            const std::vector<PublishedTable>& tables, bool carries_settings);

}  // namespace ddlrepl::cli::check
