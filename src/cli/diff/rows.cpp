#include "cli/diff/rows.hpp"

#include <algorithm>
#include <atomic>

#include "cli/diff/live.hpp"
#include "cli/parallel.hpp"

namespace ddlrepl::cli::diff {
namespace {

ConnectionPair connect_both(const RowComparison& comparison) {
  return {.publisher = comparison.publisher.connect(), .subscriber = comparison.subscriber.connect()};
}

// What the jobs of one comparison share.
struct Jobs {
  ProgressLine progress;
  std::atomic<std::size_t> idle = 0;  // They have no table left.
};

using TableComparer = std::function<std::optional<Difference>(ConnectionPair&, const PublishedTable&, Jobs&)>;

std::vector<Difference> for_each_table(const RowComparison& comparison, const std::vector<PublishedTable>& tables,
                                       const TableComparer& compare_table) {
  Jobs jobs;
  jobs.progress.start_counting("comparing rows", tables.size(), ProgressLine::Unit::rows);
  std::vector<std::optional<Difference>> results(tables.size());
  std::atomic<std::size_t> next = 0;
  const std::size_t threads = std::min<std::size_t>(comparison.options.jobs, tables.size());
  jobs.idle = comparison.options.jobs - threads;
  run_in_parallel(threads, [&](std::size_t) {
    ConnectionPair connections = connect_both(comparison);
    for (std::size_t i = 0; (i = next++) < tables.size(); jobs.progress.add(0, 1))
      results[i] = compare_table(connections, tables[i], jobs);
    jobs.idle++;
  });
  std::vector<Difference> differences;
  for (std::optional<Difference>& result : results) {
    if (result) differences.push_back(std::move(*result));
  }
  return differences;
}

// In one snapshot the server's parallel query can share a large table out. Under writes, the idle jobs do.
LiveResult compare_with_help(const RowComparison& comparison, ConnectionPair& own, const ComparedTable& table,
                             Jobs& jobs) {
  std::vector<ConnectionPair> helpers;
  const HelperSource take_idle_jobs = [&]() -> std::vector<ConnectionPair>& {
    for (std::size_t idle = jobs.idle.exchange(0); idle > 0; idle--) {
      ConnectionPair& helper = helpers.emplace_back(connect_both(comparison));
      prepare_sessions(helper.publisher, helper.subscriber, table);
    }
    return helpers;
  };
  LiveResult result = compare_live(comparison, own.publisher, own.subscriber, table, take_idle_jobs, jobs.progress);
  jobs.idle += helpers.size();
  return result;
}

std::string join_snapshot_of(Connection& connection) {
  return "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET TRANSACTION SNAPSHOT " +
         connection.literal(connection.value("SELECT pg_export_snapshot()"));
}

}  // namespace

PublicationScope RowComparison::read_published(Connection& connection) const {
  const Strings publications = options.publications.empty() ? publications_of(subscriptions) : options.publications;
  PublicationScope scope =
      publications.empty() ? read_whole_database(connection) : read_scope(connection, publications);
  add_materialized_views(connection, scope);
  return scope;
}

// Each table has a transaction of its own, so that its lock is released when it has been read.
std::vector<Difference> compare_rows(const RowComparison& comparison, Connection& publisher, Connection& subscriber,
                                     const std::vector<PublishedTable>& tables) {
  const std::string join_publisher = join_snapshot_of(publisher);
  const std::string join_subscriber = join_snapshot_of(subscriber);
  return for_each_table(comparison, tables, [&](ConnectionPair& both, const PublishedTable& published, Jobs& jobs) {
    both.publisher.query(join_publisher);
    both.subscriber.query(join_subscriber);
    std::optional<Difference> difference;
    if (const auto table = prepare_table(both.publisher, both.subscriber, published, comparison.ignored)) {
      both.publisher.send(table->publisher.checksum_query());
      both.subscriber.send(table->subscriber.checksum_query());
      const ResultRow there = both.publisher.receive().at(0);
      const ResultRow here = both.subscriber.receive().at(0);
      jobs.progress.add(std::stoull(there[0]), 0);
      if (there != here)
        difference = {.kind = Difference::Kind::rows,
                      .key = {.identity = table->name, .type = table->type},
                      .changes = {{.property = "row count", .publisher = there[0], .subscriber = here[0]}}};
    }
    both.publisher.roll_back();
    both.subscriber.roll_back();
    return difference;
  });
}

std::vector<Difference> compare_rows_live(const RowComparison& comparison, const std::vector<PublishedTable>& tables,
                                          std::vector<PublishedTable>& unsettled) {
  constexpr int kAttempts = 10;
  std::mutex mutex;
  return for_each_table(
      comparison, tables, [&](ConnectionPair& both, PublishedTable published, Jobs& jobs) -> std::optional<Difference> {
        for (int attempt = 1;; attempt++) {
          try {
            if (attempt > 1) {
              both = connect_both(comparison);
              const std::vector<PublishedTable> now = comparison.read_published(both.publisher).tables;
              const auto same = std::find_if(now.begin(), now.end(),
                                             [&](const PublishedTable& other) { return other.oid == published.oid; });
              if (same == now.end()) return std::nullopt;
              published = *same;
              catch_up(both.publisher, both.subscriber, comparison.subscriptions, comparison.options.timeout);
            }
            const auto table = prepare_table(both.publisher, both.subscriber, published, comparison.ignored);
            if (table) {
              const LiveResult result = compare_with_help(comparison, both, *table, jobs);
              const std::lock_guard lock(mutex);
              if (result.is_unsettled) unsettled.push_back(published);
              return result.difference;
            }
            if (both.publisher.holds("to_regclass($1) = $2::oid", {published.name, published.oid}) ||
                attempt == kAttempts)
              return std::nullopt;
          } catch (const CommandFailure& failure) {
            if (attempt == kAttempts || !may_come_from_ddl(failure)) throw;
          }
        }
      });
}

bool may_come_from_ddl(const CommandFailure& failure) {
  return core::contains({"42P01", "42703", "42704", "42883", "3F000", "22P02", "40P01", "55000", "XX000"},
                        failure.first().sqlstate);
}

}  // namespace ddlrepl::cli::diff
