#include "cli/clone/generated_values.hpp"

#include "cli/diff/table_sql.hpp"

namespace ddlrepl::cli::clone {

std::optional<Problem> find_other_generated_values(Connection& publisher, Connection& subscriber, PublishedTable table,
                                                   const diff::IgnorePatterns& ignored) {
  if (table.generated.empty() || table.is_translated) return std::nullopt;
  table.columns.clear();
  const std::optional<diff::ComparedTable> compared = diff::prepare_table(publisher, subscriber, table, ignored);
  if (!compared || compared->columns.empty()) return std::nullopt;
  publisher.send(compared->publisher.checksum_query());
  const std::vector<ResultRow> computed = subscriber.query(compared->subscriber.checksum_query());
  if (publisher.receive() == computed) return std::nullopt;
  return Problem{
      .text = "the subscriber computes other values than the publisher has in the generated columns of table " +
              table.name + ": " + core::join(compared->columns, ", "),
      .hint = "If those are right for the subscriber, give --ignore '" + table.name +
              ".COLUMN' to clone, diff and switchover.  Otherwise make the two compute alike, and renew the "
              "publisher's values with UPDATE.",
      .detail =
          "A newer version may stem words otherwise, or a function may depend on a setting although it is "
          "marked immutable."};
}

}  // namespace ddlrepl::cli::clone
