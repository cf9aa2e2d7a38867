#include "cli/diff/live_schema.hpp"

#include <algorithm>

#include "cli/diff/schema.hpp"

namespace ddlrepl::cli::diff {
namespace {

// One property of an object may differ for good while others are on their way.
std::vector<Difference> in_both(const std::vector<Difference>& earlier, const std::vector<Difference>& later) {
  std::map<core::ObjectName, const Difference*> by_name;
  for (const Difference& difference : later) by_name[difference.key] = &difference;
  std::vector<Difference> both;
  for (Difference difference : earlier) {
    const auto again = by_name.find(difference.key);
    if (again == by_name.end() || again->second->kind != difference.kind) continue;
    std::erase_if(difference.changes, [&](const PropertyDifference& change) {
      return std::ranges::count(again->second->changes, change) == 0;
    });
    if (difference.kind != Difference::Kind::changed || !difference.changes.empty())
      both.push_back(std::move(difference));
  }
  return both;
}

}  // namespace

void take_snapshots(Connection& publisher, Connection& subscriber) {
  for (Connection* side : {&publisher, &subscriber})
    side->send("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SELECT; SAVEPOINT unlocked");
  for (Connection* side : {&publisher, &subscriber}) side->receive();
}

// DDL that is on its way shows as a difference for a moment, so only what several comparisons in a row find counts.
std::vector<Difference> compare_schemas_live(const RowComparison& comparison, PublicationScope& scope) {
  constexpr int kComparisons = 3;
  constexpr int kAttempts = 20;
  std::vector<Difference> lasting;
  for (int attempt = 1, done = 0; done == 0 || (done < kComparisons && !lasting.empty()); attempt++) {
    Connection publisher = comparison.publisher.connect();
    Connection subscriber = comparison.subscriber.connect();
    catch_up(publisher, subscriber, comparison.subscriptions, comparison.options.timeout);
    wait_for_index_builds(subscriber, comparison.options.timeout);
    try {
      take_snapshots(publisher, subscriber);
      scope = comparison.read_published(publisher);
      const std::vector<Difference> found = compare_schemas(publisher, subscriber, scope, comparison.ignored);
      if (done++ == 0) lasting = found;
      lasting = in_both(lasting, found);
    } catch (const CommandFailure& failure) {
      if (attempt >= kAttempts || !may_come_from_ddl(failure)) throw;
    }
  }
  return lasting;
}

}  // namespace ddlrepl::cli::diff
