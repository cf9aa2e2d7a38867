// The positions of sequences. They do not go through the stream, where a failed switchover would leave them in the way.
#pragma once

#include "cli/connection.hpp"
#include "cli/diff/ignore.hpp"

namespace ddlrepl::cli {

struct StoredSequence {
  std::string schema;
  std::string oid;
  std::string last_value;
  std::string is_called;
};

// By their names. It needs a superuser, and holds one lock at a time.
std::map<std::string, StoredSequence> list_sequences(Connection& connection);

// Gives the target's sequences the source's positions, and returns how many the source has. Before the last pass, the
// target may not have seen the latest DDL, so what does not fit is left for later.
std::size_t copy_sequence_positions(Connection& source, Connection& target, const diff::IgnorePatterns& ignored,
                                    bool is_last_pass);

}  // namespace ddlrepl::cli
