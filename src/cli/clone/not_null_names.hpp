// From PostgreSQL 18 on, NOT NULL has a name. A dump leaves out one that is the default, and the restore picks another
// if a table that it has made earlier has that too, as a detached partition does.
#pragma once

#include "cli/connection.hpp"

namespace ddlrepl::cli::clone {

// SQL for a superuser that gives the restored tables the publisher's names. It is empty if they will have them anyway.
std::string script_for_not_null_names(Connection& publisher);

}  // namespace ddlrepl::cli::clone
