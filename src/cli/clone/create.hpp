// What clone --create makes before the clone itself: the publication and the subscriber's database.
#pragma once

#include "cli/endpoint.hpp"
#include "cli/findings.hpp"
#include "cli/mappings.hpp"

namespace ddlrepl::cli::clone {

constexpr const char* kArgumentsOfPublish = "roles => true, passwords => false";

// Under --create, finds the publications beside which ddlrepl.publish would refuse the one that the clone makes.
void check_sharing_of_events(Findings& findings, const CommandOptions& options, Connection& publisher);

// Creates the extension if it is missing, and publishes all tables under those of `names` that are missing.
// `arguments` are those of ddlrepl.publish after the first, ready for SQL.
void publish_everything(Connection& publisher, const Strings& names, const std::string& arguments, int lock_timeout);

// With the publisher's encoding, locale and tablespace. It belongs to the connected role until the roles have been
// made.
void create_database(Connection& publisher, Endpoint& subscriber, const CommandOptions& command);

// What keeps the subscriber's server from creating that database.
std::vector<Problem> obstacles_to_database(Connection& publisher, Connection& subscriber, const NameMappings& mappings);

}  // namespace ddlrepl::cli::clone
