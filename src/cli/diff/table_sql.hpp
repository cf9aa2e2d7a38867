// The SQL with which one side reads a table whose rows are being compared.
#pragma once

#include "cli/diff/ignore.hpp"
#include "cli/scope.hpp"

namespace ddlrepl::cli::diff {

// 64 bits of an MD5, as a bigint.
inline std::string number_of_md5(const std::string& md5) { return "('x' || left(" + md5 + ", 16))::bit(64)::bigint"; }

struct TableSql {
  std::string table{};  // A follower may have given its schema another name.
  std::string rows;     // "FROM ... WHERE ...", to which a condition can be added with AND
  std::string text;     // a row as text
  std::string hash{};   // its MD5, the same in every encoding
  std::string number;   // a hash of 64 bits, the fastest that the other side has too

  // A count and a sum, so that the order of the rows does not matter and memory stays flat.
  std::string checksum_query() const { return "SELECT count(*), sum(" + number + ") " + rows; }
};

struct ComparedTable {
  std::string name;
  std::string type;  // "table" or "materialized view"
  Strings columns;   // those that are published, are on both sides and are not ignored
  TableSql publisher;
  TableSql subscriber;
  bool is_translated;
};

// Nothing if the table is ignored or the subscriber lacks it. A missing table or column, or a view that is not
// populated, is a difference of the schema.
std::optional<ComparedTable> prepare_table(Connection& publisher, Connection& subscriber, const PublishedTable& table,
                                           const IgnorePatterns& ignored);

// Lets other sessions than those that prepare_table was given read the table.
void prepare_sessions(Connection& publisher, Connection& subscriber, const ComparedTable& table);

}  // namespace ddlrepl::cli::diff
