#include "cli/diff/diff.hpp"

#include <algorithm>
#include <cstdio>

#include "cli/diff/rows.hpp"
#include "cli/diff/schema.hpp"
#include "cli/diff/unreplicated.hpp"
#include "cli/interrupt.hpp"
#include "cli/locale.hpp"

namespace ddlrepl::cli::diff {
namespace {

void append(std::vector<Difference>& differences, const std::vector<Difference>& more) {
  differences.insert(differences.end(), more.begin(), more.end());
}

void take_snapshots(Connection& publisher, Connection& subscriber) {
  for (Connection* side : {&publisher, &subscriber})
    side->send("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SELECT; SAVEPOINT unlocked");
  for (Connection* side : {&publisher, &subscriber}) side->receive();
}

// Reading definitions locks their tables. This keeps the snapshots, and releases the locks.
void release_locks(Connection& publisher, Connection& subscriber) {
  for (Connection* side : {&publisher, &subscriber}) side->query("ROLLBACK TO unlocked; RELEASE unlocked");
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
      std::erase_if(lasting,
                    [&](const Difference& one) { return std::find(found.begin(), found.end(), one) == found.end(); });
    } catch (const CommandFailure& failure) {
      if (attempt >= kAttempts || !may_come_from_ddl(failure)) throw;
    }
  }
  return lasting;
}

std::vector<Difference> find_differences(const RowComparison& comparison, Connection& publisher,
                                         Connection& subscriber) {
  const CommandOptions& options = comparison.options;
  PublicationScope scope;
  std::vector<Difference> differences;
  if (options.live) {
    differences = compare_schemas_live(comparison, scope);
    if (options.data) append(differences, compare_rows_live(comparison, scope.tables));
    if (!options.unreplicated) return differences;
    scope.tables.clear();
  } else if (!options.no_wait) {
    catch_up(publisher, subscriber, comparison.subscriptions, options.timeout);
    wait_for_index_builds(subscriber, options.timeout);
  }

  take_snapshots(publisher, subscriber);
  if (!options.live) {
    scope = comparison.read_published(publisher);
    differences = compare_schemas(publisher, subscriber, scope, comparison.ignored);
    if (!options.data) scope.tables.clear();
  }
  if (options.unreplicated) {
    append(differences, compare_unreplicated(publisher, subscriber, scope, comparison.ignored));
    add_unlogged_tables(publisher, scope);
  }
  release_locks(publisher, subscriber);
  if (!scope.tables.empty()) append(differences, compare_rows(comparison, publisher, subscriber, scope.tables));
  return differences;
}

}  // namespace

bool run(const CommandOptions& options) {
  const Endpoint source("publisher", options.from, !options.no_password);
  const Endpoint target("subscriber", options.to, !options.no_password);
  Connection publisher = source.connect();
  Connection subscriber = target.connect();
  catch_signals();
  for (const std::string& name : missing_publications(publisher, options.publications)) {
    fail({.text = "publication " + in_quotes(name) + " does not exist on the publisher",
          .hint = "Check --from and --publication."});
  }
  for (const Problem& warning : locale_differences(publisher, subscriber)) print_message("warning", warning);
  const std::vector<SubscriptionLink> subscriptions = find_subscriptions(publisher, subscriber, options.publications);
  if (!options.no_wait && subscriptions.empty()) {
    print_message("warning", "no subscription connects these databases, so there is nothing to wait for");
  }

  const IgnorePatterns ignored(options.ignore);
  const std::vector<Difference> differences = find_differences({.options = options,
                                                                .publisher = source,
                                                                .subscriber = target,
                                                                .subscriptions = subscriptions,
                                                                .ignored = ignored},
                                                               publisher, subscriber);
  const std::string report = options.json ? as_json(differences) : as_text(differences);
  std::fwrite(report.data(), 1, report.size(), stdout);
  return differences.empty();
}

}  // namespace ddlrepl::cli::diff
