// --all-databases: a command for a server is the same command for each of its databases.
#pragma once

#include "cli/endpoint.hpp"

namespace ddlrepl::cli {

// The rest of a query for those databases. A limit of -2 marks one whose DROP DATABASE was cut short.
constexpr const char* kOfAllDatabases =
    " FROM pg_database WHERE datallowconn AND NOT datistemplate AND datconnlimit <> -2";

// The options for each database of the server in --from, in the order of their names. Without --all-databases, that is
// just `options`. It prompts for a password at most once for each server.
std::vector<CommandOptions> options_for_each_database(const CommandOptions& options);

// What to do about a database that the subscriber's server does not follow.
constexpr const char* kCloneAgain = "Run ddlrepl clone --create --all-databases again, which adds it.";

}  // namespace ddlrepl::cli
