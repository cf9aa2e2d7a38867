// What a superuser or the server's own worker would pass by, a follower has to switch off for a while. It does that
// inside its transaction, so no other session sees it.
#pragma once

#include <set>

#include "cli/follow/session.hpp"

namespace ddlrepl::cli::follow {

class Relaxations {
 public:
  explicit Relaxations(Session& session) : session_(session) {}

  // Runs the first statement, unless it is in force already. The second undoes it.
  using Pair = ResultRow;
  void apply(const Pair& pair);

  // Each takes a table's OID. See `obstacles_to_access`.
  void open(const std::string& table);
  void silence_triggers(const std::string& table);
  // Rows that the publisher has kept need not pass a check that is NOT VALID.
  void set_aside_checks(const std::string& table);

  // Call this before a commit, and before a statement that could rename anything.
  void restore();

 private:
  Session& session_;
  std::set<std::string> applied_;
  std::vector<Strings> undoing_;
};

// What keeps the follower, or with `as_owner` the table's owner, from reading and changing all rows: forced row
// security, and privileges that the owner has revoked from itself.
std::vector<Relaxations::Pair> obstacles_to_access(Session& session, const std::string& table, bool as_owner);

// The table $1 with all its partitions, as a subquery.
constexpr const char* kPartitions = "(SELECT $1::oid UNION SELECT relid::oid FROM pg_partition_tree($1::oid))";

}  // namespace ddlrepl::cli::follow
