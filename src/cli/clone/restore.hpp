// Builds the subscriber's database from the source.
#pragma once

#include "cli/clone/source.hpp"

namespace ddlrepl::cli::clone {

// Schema, rows and the positions of sequences. It goes on from an earlier run that was cut short.
CopiedRows restore(CloneSource& source, const Endpoint& publisher, const Endpoint& subscriber, int jobs,
                   ProgressLine& progress);

// Gives the subscriber's sequences the positions that the source has read.
void set_sequences(const CloneSource& source, Connection& subscriber);

// Gathers statistics for all tables, partitioned ones included, and for the expressions of their indexes.
void analyze(const Endpoint& subscriber, int jobs);

}  // namespace ddlrepl::cli::clone
