#include "cli/diff/diff.hpp"

#include <cstdio>

#include "cli/databases.hpp"
#include "cli/diff/live.hpp"
#include "cli/diff/schema.hpp"
#include "cli/diff/unreplicated.hpp"
#include "cli/diff/views.hpp"
#include "cli/follow/share.hpp"
#include "cli/follow/state.hpp"
#include "cli/interrupt.hpp"
#include "cli/locale.hpp"
#include "cli/partial_scope.hpp"

namespace ddlrepl::cli::diff {
namespace {

void append(std::vector<Difference>& differences, const std::vector<Difference>& more) {
  differences.insert(differences.end(), more.begin(), more.end());
}

// Reading definitions locks their tables. This keeps the snapshots, and releases the locks.
void release_locks(Connection& publisher, Connection& subscriber) {
  for (Connection* side : {&publisher, &subscriber}) side->query("ROLLBACK TO unlocked; RELEASE unlocked");
}

// Such a table may happen to have the same rows now, but gets none of the next.
std::vector<Difference> tables_left_behind(Connection& publisher, const PublicationScope& scope,
                                           const IgnorePatterns& ignored) {
  std::vector<Difference> differences;
  for (const std::string& table : tables_without_rows(publisher, scope)) {
    if (ignored.matches("table", table, publisher.value("SELECT quote_ident((parse_ident($1))[1])", {table}), ""))
      continue;
    differences.push_back({.kind = Difference::Kind::rows,
                           .key = {.identity = table, .type = "table"},
                           .changes = {{.property = "replication",
                                        .publisher = "in scope, but not in the publication",
                                        .subscriber = "gets no rows"}}});
  }
  return differences;
}

std::vector<Difference> find_differences(const RowComparison& comparison, Connection& publisher,
                                         Connection& subscriber) {
  const CommandOptions& options = comparison.options;
  PublicationScope scope;
  std::vector<Difference> differences;
  if (options.live) {
    differences = compare_schemas_live(comparison, scope);
    std::vector<PublishedTable> unsettled;
    if (options.data) append(differences, tables_left_behind(publisher, scope, comparison.ignored));
    if (options.data) append(differences, compare_rows_live(comparison, scope.tables, unsettled));
    for (const PublishedTable& table : unsettled) print_message("warning", could_not_compare(table));
    if (options.data && scope.is_translated) append(differences, compare_views(comparison, publisher, subscriber));
    if (!options.unreplicated) return differences;
    scope.tables.clear();
  }

  take_snapshots(publisher, subscriber);
  if (!options.live) {
    scope = comparison.read_published(publisher);
    differences = compare_schemas(publisher, subscriber, scope, comparison.ignored);
    if (options.data) append(differences, tables_left_behind(publisher, scope, comparison.ignored));
    if (!options.data) scope.tables.clear();
  }
  if (options.unreplicated) {
    append(differences, compare_unreplicated(publisher, subscriber, scope, comparison.ignored));
    add_unlogged_tables(publisher, scope);
  }
  release_locks(publisher, subscriber);
  if (!scope.tables.empty()) append(differences, compare_rows(comparison, publisher, subscriber, scope.tables));
  if (options.data && !options.live && scope.is_translated)
    append(differences, compare_views(comparison, publisher, subscriber));
  return differences;
}

// A subscription that connects to this publisher and brings no events is still worth comparing.
void wait_for_subscriber(Connection& publisher, Connection& subscriber, const Links& links, int seconds) {
  if (links.mistaken) fail(*links.mistaken);
  if (links.subscriptions.empty())
    print_message("warning", "no subscription connects these databases, so there is nothing to wait for");
  const std::optional<Probe> probe = links.subscriptions.empty() ? std::nullopt : Probe::send(publisher, subscriber);
  catch_up(publisher, subscriber, links.subscriptions, seconds);
  for (const SubscriptionLink& link : links.subscriptions) {
    const std::optional<Problem> problem = probe ? probe->disproves(subscriber, link) : std::nullopt;
    if (problem && !link.reaches_publisher) fail(*problem);
    if (problem) print_message("warning", *problem);
  }
  wait_for_index_builds(subscriber, seconds);
}

std::vector<Difference> compare_database(const CommandOptions& options) {
  const Endpoint source("publisher", options.from, !options.no_password);
  const Endpoint target =
      follow::for_follower_of(source, {"subscriber", options.to, !options.no_password,
                                       options.all_databases ? MissingDatabase::allowed : MissingDatabase::refused});
  if (!target.database_exists())
    return {{.kind = Difference::Kind::missing, .key = {.identity = options.database, .type = "database"}}};
  Connection publisher = source.connect();
  Connection subscriber = target.connect();
  catch_signals();
  for (const std::string& name : missing_publications(publisher, options.publications)) {
    fail({.text = "publication " + in_quotes(name) + " does not exist on the publisher",
          .hint = "Check --from and --publication."});
  }
  for (const Problem& warning : locale_differences(publisher, subscriber)) print_message("warning", warning);
  const Links links = find_links(publisher, subscriber, options.publications);
  const std::vector<SubscriptionLink>& subscriptions = links.subscriptions;
  if (!options.no_wait) wait_for_subscriber(publisher, subscriber, links, options.timeout);

  // A switchover has pointed pg_cron's jobs at the new primary.
  Strings patterns = options.ignore;
  core::add_all(patterns, follow::ignored_by_follower(subscriber));
  if (subscriptions.empty() && options.unreplicated)
    core::add_all(patterns, {"column cron.job.nodename", "column cron.job.nodeport", "column cron.job.database",
                             "column cron.job.username"});
  const IgnorePatterns ignored(patterns);
  return find_differences({.options = options,
                           .publisher = source,
                           .subscriber = target,
                           .subscriptions = subscriptions,
                           .ignored = ignored},
                          publisher, subscriber);
}

}  // namespace

bool run(const CommandOptions& options) {
  std::vector<ReportedDifference> differences;
  for (const CommandOptions& one : options_for_each_database(options)) {
    about_database(one.database, [&] {
      for (Difference& difference : compare_database(one))
        differences.push_back({.database = one.database, .difference = std::move(difference)});
    });
  }
  const std::string report = options.json ? as_json(differences) : as_text(differences);
  std::fwrite(report.data(), 1, report.size(), stdout);
  return differences.empty();
}

}  // namespace ddlrepl::cli::diff
