#include "cli/unreliable_columns.hpp"

#include "core/locale_sample.hpp"

namespace ddlrepl::cli {

bool can_find_unreliable_columns(Connection& server) { return has_ddlrepl_table(server, "notes"); }

std::vector<Problem> find_unreliable_columns(Connection& server, const std::vector<PublishedTable>& tables,
                                             int other_major, const diff::IgnorePatterns& ignored) {
  if (!can_find_unreliable_columns(server)) return {};
  std::vector<Problem> problems;
  for (const PublishedTable& table : tables) {
    if (table.generated.empty() || table.is_translated) continue;
    for (const ResultRow& row : server.query(
             "SELECT name, reason, relnamespace::regnamespace FROM pg_class, ddlrepl.unreliable_columns(oid, $2) "
             "WHERE oid = to_regclass($1)",
             {table.name, std::to_string(other_major)})) {
      const std::string column = table.name + '.' + row[0];
      if (!core::contains(table.generated, row[0]) || ignored.matches("column", column, row[2], table.name)) continue;
      problems.push_back({.text = "the subscriber could compute other values than the publisher for column " + column,
                          .hint = core::kCureForUnreliableColumn +
                                  ("  To accept the subscriber's values, give --ignore '" + column + "'."),
                          .detail = "The column is generated, and " + row[1] + '.'});
    }
  }
  return problems;
}

}  // namespace ddlrepl::cli
