// Builds the subscriber's database from the source.
#pragma once

#include "cli/clone/source.hpp"

namespace ddlrepl::cli::clone {

// Schema, rows and the positions of sequences. Returns the number of rows.
long long restore(Source& source, const Endpoint& publisher, const Endpoint& subscriber, int jobs, Progress& progress);

// Fills the materialized views that the publisher has filled.
void refresh_views(const Source& source, Connection& subscriber);

}  // namespace ddlrepl::cli::clone
