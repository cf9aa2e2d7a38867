// Builds the subscriber's database from the source.
#pragma once

#include "cli/clone/source.hpp"

namespace ddlrepl::cli::clone {

// Schema, rows and the positions of sequences. Returns the number of rows.
long long restore(CloneSource& source, const Endpoint& publisher, const Endpoint& subscriber, int jobs,
                  ProgressLine& progress);

// Fills the materialized views that the publisher has filled.
void refresh_views(const CloneSource& source, Connection& subscriber);

}  // namespace ddlrepl::cli::clone
