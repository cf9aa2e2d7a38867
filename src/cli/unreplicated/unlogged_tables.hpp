// The rows of unlogged tables, which replication does not carry.
#pragma once

#include "cli/connection.hpp"

namespace ddlrepl::cli {

// Replaces the rows of the target's unlogged tables. After the first pass it copies only the tables that changed.
class UnloggedTableCopier {
 public:
  explicit UnloggedTableCopier(std::string subscription) : subscription_(std::move(subscription)) {}

  // Returns how many tables it has copied. While the source still takes writes, the target may not have seen its latest
  // DDL, so a table that is not alike on both is left for the last pass.
  std::size_t copy_changes(Connection& source, Connection& target, bool is_last_pass);

 private:
  bool copy_if_changed(Connection& source, Connection& target, const std::string& table, bool is_last_pass);

  std::string subscription_;  // the target's
  std::map<std::string, ResultRow> copied_versions_;
};

// Gathers statistics for those that no session has locked. Autovacuum would come to them only later.
void analyze_unlogged_tables(Connection& database);

}  // namespace ddlrepl::cli
