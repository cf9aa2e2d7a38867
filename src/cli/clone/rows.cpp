#include "cli/clone/rows.hpp"

#include <algorithm>
#include <atomic>

#include "cli/clone/babelfish.hpp"
#include "cli/clone/views.hpp"
#include "cli/index_expressions.hpp"
#include "cli/parallel.hpp"
#include "cli/unvalidated.hpp"

namespace ddlrepl::cli::clone {
namespace {

// Babelfish's COPY leaves a ROWVERSION out, unless it is cast.
std::string values_of(Connection& source, const PublishedTable& table) {
  Strings values;
  for (const std::string& column : table.columns)
    values.push_back(source.identifier(column) + (column == table.rowversion ? "::sys.bbf_varbinary" : ""));
  return core::join(values, ", ");
}

// Frozen rows spare the index builds and the first VACUUM from writing every page again. The table has to be truncated
// in the same transaction for that, which is not worth it for a small one and not possible under a foreign key.
bool can_freeze(Connection& target, const PublishedTable& table) {
  constexpr long long kSmallestBytes = 1 << 20;
  return table.bytes >= kSmallestBytes && !table.is_materialized_view && !is_babelfish(target) &&
         target.holds(
             "EXISTS (SELECT FROM pg_class WHERE oid = to_regclass($1) AND relkind = 'r' AND NOT relhastriggers)",
             {table.name});
}

long long copy_table(Connection& source, Connection& target, const PublishedTable& table, ProgressLine& progress) {
  // The lock does not keep the table's schema from being renamed.
  const std::string name = source.value("SELECT oid::regclass FROM pg_class WHERE oid = $1", {table.oid});
  const std::string columns = source.identifiers(table.columns);
  const std::string format =
      table.has_variant ? "FORMAT binary" : "ENCODING " + source.literal(source.setting("server_encoding"));
  if (table.is_translated) source.query(kPrintBinaryAsBytea);
  const bool freezes = can_freeze(target, table);
  // An extension's script may have put rows into the subscriber's table.
  if (!table.is_materialized_view)
    target.query((freezes ? "BEGIN; TRUNCATE ONLY " : "BEGIN; DELETE FROM ONLY ") + table.name);
  load_index_expressions(source, name);
  long long rows = 0;
  without_unvalidated_constraints(target, table.name, [&] {
    rows = source.copy("COPY (SELECT " + values_of(source, table) + " FROM ONLY " + name + table.where() +
                           ") TO STDOUT (" + format + ")",
                       target,
                       "COPY " + table.name + (columns.empty() ? "" : " (" + columns + ")") + " FROM STDIN (" + format +
                           (freezes ? ", FREEZE)" : ")"),
                       [&](std::size_t bytes) { progress.add(bytes, 0); });
  });
  if (!table.is_materialized_view) target.query("COMMIT");
  return rows;
}

}  // namespace

Connection join_snapshot(const Endpoint& publisher, const std::string& snapshot, int lock_timeout) {
  Connection connection = publisher.connect();
  connection.query("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET TRANSACTION SNAPSHOT " +
                   connection.literal(snapshot) + "; SET lock_timeout = " + std::to_string(lock_timeout * 1000));
  return connection;
}

TableReaders::TableReaders(const Endpoint& publisher, const std::string& snapshot, std::vector<PublishedTable> tables,
                           const CommandOptions& options)
    : count_(tables.size()) {
  while (readers_.size() < std::min<std::size_t>(options.jobs, tables.size())) {
    readers_.push_back({.connection = join_snapshot(publisher, snapshot, options.lock_timeout)});
  }
  // The largest table goes to the reader with the least to do. Each then starts with its smallest.
  constexpr long long kCostOfATable = 1 << 17;
  std::stable_sort(tables.begin(), tables.end(),
                   [](const PublishedTable& a, const PublishedTable& b) { return a.bytes > b.bytes; });
  std::vector<long long> loads(readers_.size());
  for (PublishedTable& table : tables) {
    const auto least = std::min_element(loads.begin(), loads.end());
    *least += table.bytes + kCostOfATable;
    readers_[least - loads.begin()].tables.push_back(std::move(table));
  }
  for (TableReader& reader : readers_) {
    std::string locks;
    for (const PublishedTable& table : reader.tables) {
      // LOCK refuses a materialized view, but a query takes the same lock.
      locks += table.is_materialized_view ? "SAVEPOINT s; SELECT FROM " + table.name + " LIMIT 0;"
                                          : "SAVEPOINT s; LOCK ONLY " + table.name + " IN ACCESS SHARE MODE;";
    }
    reader.connection.query(locks);
  }
}

long long TableReaders::copy_share(TableReader& reader, const Endpoint& subscriber, ProgressLine& progress) {
  Connection target = subscriber.connect();
  target.query("SET session_replication_role = replica; SET synchronous_commit = off");
  if (has_ddlrepl_table(target, "fence_state"))
    target.query("SELECT ddlrepl.bypass_fence(); SET ddlrepl.capture = off");
  copy_under_tsql_rules(target);
  long long rows = 0;
  for (auto table = reader.tables.rbegin(); table != reader.tables.rend(); ++table) {
    try {
      const auto copy = [&] { return copy_table(reader.connection, target, *table, progress); };
      // pg_dump puts off a view that relies on a primary key until the key exists. Such a view is refreshed later.
      if (!table->is_materialized_view) {
        rows += copy();
      } else if (target.holds("to_regclass($1) IS NOT NULL", {table->name})) {
        fill_view(target, table->name, copy);
      }
    } catch (const CommandFailure& failure) {
      fail({.text = "could not copy " + table->name + ": " + failure.what(),
            .hint = failure.first().hint,
            .detail = failure.first().detail});
    }
    reader.connection.query("ROLLBACK TO s; RELEASE s");
    progress.add(0, 1);
  }
  reader.connection.query("ROLLBACK");
  return rows;
}

long long TableReaders::copy_to(const Endpoint& subscriber, ProgressLine& progress) {
  progress.start_counting("copying rows", count_, ProgressLine::Unit::bytes);
  std::atomic<long long> rows{0};
  run_in_parallel(readers_.size(), [&](std::size_t i) { rows += copy_share(readers_[i], subscriber, progress); });
  readers_.clear();
  return rows;
}

}  // namespace ddlrepl::cli::clone
