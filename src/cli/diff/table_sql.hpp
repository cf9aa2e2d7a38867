// The SQL with which one side reads a table whose rows are being compared.
#pragma once

#include "cli/diff/ignore.hpp"
#include "cli/scope.hpp"

namespace ddlrepl::cli::diff {

struct TableSql {
  std::string table{};  // A follower may have given its schema another name.
  std::string rows;     // "FROM ... WHERE ...", to which a condition can be added with AND
  std::string text;     // a row as text
  std::string hash;     // its MD5, the same in every encoding

  bool hashes_text_alike = false;  // The server's own hash, which is much faster, is the same on the other side.

  // A count and a sum, so that the order of the rows does not matter and memory stays flat.
  std::string checksum_query() const {
    const std::string number = hashes_text_alike ? "hashtextextended(" + text + " COLLATE \"C\", 0)"
                                                 : "('x' || left(" + hash + ", 16))::bit(64)::bigint";
    return "SELECT count(*), sum(" + number + ") " + rows;
  }
};

struct ComparedTable {
  std::string name;
  std::string type;  // "table" or "materialized view"
  Strings columns;   // those that are published, are on both sides and are not ignored
  TableSql publisher;
  TableSql subscriber;
};

// Nothing if the table is ignored or the subscriber lacks it. A missing table or column, or a view that is not
// populated, is a difference of the schema.
std::optional<ComparedTable> prepare_table(Connection& publisher, Connection& subscriber, const PublishedTable& table,
                                           const IgnorePatterns& ignored);

}  // namespace ddlrepl::cli::diff
