#include "cli/diff/proof.hpp"

#include <algorithm>
#include <sstream>

#include "cli/diff/live.hpp"

namespace ddlrepl::cli::diff {
namespace {

constexpr std::size_t kShownDifferences = 20;

// "alice: INSERT, SELECT; bob: SELECT" has three.
std::set<std::string> single_privileges(const std::string& privileges) {
  std::set<std::string> singles;
  std::istringstream holders(privileges);
  for (std::string line; std::getline(holders >> std::ws, line, ';');) {
    const std::size_t colon = line.rfind(':') + 1;
    std::istringstream names(line.substr(colon));
    for (std::string name; std::getline(names >> std::ws, name, ',');) singles.insert(line.substr(0, colon) + name);
  }
  return singles;
}

bool only_adds_privileges(const PropertyDifference& change) {
  return change.property == "privileges" &&
         std::ranges::includes(single_privileges(change.subscriber), single_privileges(change.publisher));
}

std::string report_of(std::vector<Difference> differences) {
  const std::size_t count = differences.size();
  differences.resize(std::min(count, kShownDifferences));
  const std::string text = as_text(differences);
  const std::string listed = text.substr(0, text.rfind('\n', text.size() - 2));  // without the line that counts them
  return count > kShownDifferences ? listed + "\nand " + std::to_string(count - kShownDifferences) + " more" : listed;
}

std::string cure_for_rows(const RowComparison& comparison, const std::vector<Difference>& differences) {
  const Connection publisher = comparison.publisher.connect();
  std::string statements;
  for (std::size_t i = 0; i < std::min(differences.size(), kShownDifferences); i++) {
    const core::ObjectName& relation = differences[i].key;
    statements += relation.type == "table" ? " SELECT ddlrepl.resync(" + publisher.literal(relation.identity) + ");"
                                           : " REFRESH MATERIALIZED VIEW " + relation.identity + ';';
  }
  return "To send the rows again, run on the publisher:" + statements +
         "  A table that is meant to differ can be named with --ignore.";
}

}  // namespace

bool is_own_addition(const Difference& difference) {
  if (difference.kind == Difference::Kind::changed)
    return std::ranges::all_of(difference.changes, only_adds_privileges);
  const bool is_not_null =
      difference.key.identity.find("_not_null on ") != std::string::npos;  // The column tells of that.
  return difference.kind == Difference::Kind::extra &&
         (is_not_null ||
          !core::contains({"trigger", "rule", "policy", "table constraint", "domain constraint"}, difference.key.type));
}

void require_no_schema_differences(const std::vector<Difference>& differences) {
  if (differences.empty()) return;
  fail({.text = "the subscriber's schema has " + counted(differences.size(), "difference") + " from the publisher's",
        .hint = "Change the subscriber, after SELECT ddlrepl.bypass_fence() if it is fenced.  An object that is meant "
                "to differ can be named with --ignore.",
        .detail = report_of(differences)});
}

void require_same_rows(const RowComparison& comparison, std::vector<PublishedTable> tables) {
  for (std::optional<Clock::time_point> deadline; !tables.empty();) {
    if (deadline && Clock::now() > *deadline) fail(could_not_compare(tables.front()));
    std::vector<PublishedTable> unsettled;
    const std::vector<Difference> differences = compare_rows_live(comparison, tables, unsettled);
    if (!differences.empty()) {
      fail({.text = "the subscriber has other rows than the publisher in " + counted(differences.size(), "table"),
            .hint = cure_for_rows(comparison, differences),
            .detail = report_of(differences)});
    }
    tables = std::move(unsettled);
    if (!deadline) deadline = Clock::now() + std::chrono::seconds(comparison.options.timeout);
  }
}

}  // namespace ddlrepl::cli::diff
