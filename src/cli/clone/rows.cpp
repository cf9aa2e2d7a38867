#include "cli/clone/rows.hpp"

#include <algorithm>

#include "cli/clone/babelfish.hpp"
#include "cli/clone/generated_values.hpp"
#include "cli/clone/views.hpp"
#include "cli/diff/table_sql.hpp"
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

// An extension's script, or an earlier run, may have put rows into the subscriber's table.
std::string statement_to_empty(const PublishedTable& table, bool truncates) {
  return (truncates ? "TRUNCATE ONLY " : "DELETE FROM ONLY ") + table.name;
}

bool has_same_rows(Connection& source, Connection& target, const PublishedTable& table, const std::string& name_here) {
  if (table.is_materialized_view || !target.holds("EXISTS (SELECT FROM ONLY " + name_here + ')')) return false;
  const std::optional<diff::ComparedTable> compared =
      diff::prepare_table(source, target, table, diff::IgnorePatterns({}));
  if (!compared) return false;
  source.send(compared->publisher.checksum_query());
  const std::vector<ResultRow> present = target.query(compared->subscriber.checksum_query());
  return source.receive() == present;
}

// A table is worth splitting if one reader would otherwise be busy with it long after the others have finished.
std::size_t parts_for(const PublishedTable& table, long long all_bytes, int jobs) {
  constexpr long long kSmallestPart = 8 << 20;
  if (table.is_materialized_view || table.bytes * jobs * 2 < all_bytes) return 1;
  return std::clamp<long long>(table.bytes / kSmallestPart, 1, jobs);
}

// A part of a table goes into one that has been emptied before.
long long copy_table(Connection& source, Connection& target, PublishedTable table, bool is_whole,
                     ProgressLine& progress) {
  // A computed column of Babelfish's may depend on the session that wrote the row, so its values are copied too.
  if (!table.generated.empty() && is_babelfish(target)) core::add_all(table.columns, table.generated);
  // The lock does not keep the table's schema from being renamed.
  const std::string name = source.value("SELECT oid::regclass FROM pg_class WHERE oid = $1", {table.oid});
  const std::string columns = source.identifiers(table.columns);
  const std::string format =
      table.has_variant ? "FORMAT binary" : "ENCODING " + source.literal(source.setting("server_encoding"));
  if (table.is_translated) source.query(kPrintBinaryAsBytea);
  const bool freezes = is_whole && can_freeze(target, table);
  if (!table.is_materialized_view) target.query(is_whole ? "BEGIN;" + statement_to_empty(table, freezes) : "BEGIN");
  // A function that is marked immutable may go by the time zone all the same. The worker has the database's own.
  if (!table.generated.empty()) target.query("SET LOCAL TimeZone TO DEFAULT");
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
                           const CommandOptions& options) {
  if (options.command == CommandOptions::Command::clone) unchecked_columns_.emplace(options.ignore);
  std::stable_sort(tables.begin(), tables.end(),
                   [](const PublishedTable& a, const PublishedTable& b) { return a.bytes > b.bytes; });
  long long all_bytes = 0;
  for (const PublishedTable& table : tables) all_bytes += table.bytes;
  std::size_t all_parts = 0;
  for (PublishedTable& table : tables) {
    TableJob& job = jobs_.emplace_back();
    if (options.command != CommandOptions::Command::mend) job.parts = parts_for(table, all_bytes, options.jobs);
    job.name_here = table.name;
    job.table = std::move(table);
    all_parts += job.parts;
  }
  while (readers_.size() < std::min<std::size_t>(options.jobs, all_parts)) {
    readers_.push_back({.connection = join_snapshot(publisher, snapshot, options.lock_timeout)});
  }
  // The largest table goes to the readers with the least to do. Each then starts with its smallest.
  constexpr long long kCostOfATable = 1 << 17;
  std::vector<long long> loads(readers_.size());
  for (TableJob& job : jobs_) {
    for (std::size_t part = 0; part < job.parts; part++) {
      const auto least = std::min_element(loads.begin(), loads.end());
      *least += job.table.bytes / static_cast<long long>(job.parts) + kCostOfATable;
      readers_[least - loads.begin()].jobs.push_back(&job);
    }
  }
  for (TableReader& reader : readers_) {
    std::string locks;
    for (const TableJob* job : reader.jobs) {
      const PublishedTable& table = job->table;
      // LOCK refuses a materialized view, and a role that may read only some columns. A query takes the same lock.
      locks += table.is_materialized_view || !table.left_out.empty()
                   ? "SAVEPOINT s; SELECT FROM ONLY " + table.name + " LIMIT 0;"
                   : "SAVEPOINT s; LOCK ONLY " + table.name + " IN ACCESS SHARE MODE;";
    }
    reader.connection.query(locks);
  }
}

void TableReaders::redirect(const std::function<std::string(const PublishedTable&)>& name_here) {
  for (TableJob& job : jobs_) job.name_here = name_here(job.table);
}

CopiedRows TableReaders::copy_part(Connection& source, Connection& target, TableJob& job, ProgressLine& progress,
                                   bool may_keep) {
  if (job.name_here.empty()) return {};
  PublishedTable table = job.table;
  table.name = job.name_here;
  std::unique_lock lock(job.mutex);
  const auto part = static_cast<long long>(job.begun_parts++);
  const auto parts = static_cast<long long>(job.parts);
  if (part == 0) job.is_kept = may_keep && has_same_rows(source, target, job.table, job.name_here);
  if (job.is_kept) return {.kept_tables = part == 0 ? 1U : 0U};
  if (part == 0 && parts > 1) {
    target.query(statement_to_empty(table, can_freeze(target, table)));
    job.pages = std::stoll(
        source.value("SELECT pg_relation_size($1::oid) / current_setting('block_size')::integer", {table.oid}));
  }
  lock.unlock();

  const auto bound = [&](long long number) { return "'(" + std::to_string(job.pages * number / parts) + ",0)'"; };
  Strings conditions;
  if (!table.filter.empty()) conditions.push_back('(' + table.filter + ')');
  if (part > 0) conditions.push_back("ctid >= " + bound(part));
  if (part + 1 < parts) conditions.push_back("ctid < " + bound(part + 1));
  table.filter = core::join(conditions, " AND ");
  const auto copy = [&] { return copy_table(source, target, table, parts == 1, progress); };
  if (!table.is_materialized_view) return {.rows = copy()};
  // pg_dump puts off a view that relies on a primary key until the key exists. Such a view is filled later.
  if (target.holds("to_regclass($1) IS NOT NULL", {table.name})) fill_view(target, table.name, copy);
  return {};
}

CopiedRows TableReaders::copy_share(TableReader& reader, const Endpoint& subscriber, ProgressLine& progress,
                                    bool may_keep) const {
  Connection target = subscriber.connect();
  target.query("SET session_replication_role = replica; SET synchronous_commit = off");
  if (has_ddlrepl_table(target, "fence_state"))
    target.query("SELECT ddlrepl.bypass_fence(); SET ddlrepl.capture = off");
  copy_under_tsql_rules(target);
  CopiedRows copied;
  for (auto job = reader.jobs.rbegin(); job != reader.jobs.rend(); ++job) {
    try {
      copied += copy_part(reader.connection, target, **job, progress, may_keep);
    } catch (const CommandFailure& failure) {
      fail({.text = "could not copy " + (*job)->table.name + ": " + failure.what(),
            .hint = failure.first().hint,
            .detail = failure.first().detail});
    }
    const bool is_complete = ++(*job)->ended_parts == (*job)->parts;
    if (is_complete && unchecked_columns_ && !(*job)->is_kept)
      if (const auto problem =
              find_other_generated_values(reader.connection, target, (*job)->table, *unchecked_columns_))
        fail(*problem);
    reader.connection.query("ROLLBACK TO s; RELEASE s");
    progress.add(0, is_complete ? 1 : 0);
  }
  reader.connection.query("ROLLBACK");
  return copied;
}

CopiedRows TableReaders::copy_to(const Endpoint& subscriber, ProgressLine& progress, bool may_keep) {
  progress.start_counting("copying rows", jobs_.size(), ProgressLine::Unit::bytes);
  std::vector<CopiedRows> shares(readers_.size());
  run_in_parallel(readers_.size(),
                  [&](std::size_t i) { shares[i] = copy_share(readers_[i], subscriber, progress, may_keep); });
  readers_.clear();
  CopiedRows copied;
  for (const CopiedRows& share : shares) copied += share;
  return copied;
}

}  // namespace ddlrepl::cli::clone
