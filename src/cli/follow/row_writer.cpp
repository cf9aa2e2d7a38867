#include "cli/follow/row_writer.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <utility>

namespace ddlrepl::cli::follow {
namespace {

using Kind = Message::Kind;

// Each number of rows takes a prepared statement of its own, so there are only three: this, its root, and one.
constexpr std::size_t kMostRows = 64;
constexpr std::size_t kFewerRows = 8;
constexpr std::size_t kMostValues = 4096;
constexpr std::size_t kMostWaitingBytes = 1 << 20;
constexpr std::size_t kMostStatements = 2000;

std::string statement_name(std::size_t number) { return "rows_" + std::to_string(number); }

bool is_same(const char* a, const char* b) {
  return a == b || (a != nullptr && b != nullptr && a != kUnchanged && b != kUnchanged && std::strcmp(a, b) == 0);
}

void add_old_key(const TargetTable& table, const Values& row, Values& values) {
  const auto is_lacking = [&](std::size_t column) { return row.at(column) == kUnchanged; };
  if ((table.key.empty() && !table.columns.empty()) || std::ranges::any_of(table.key, is_lacking))
    stop({.text = "the publisher does not send the key of the rows that change in table " + table.name,
          .hint = "Give the table another REPLICA IDENTITY there.  To go on without the table, start the follower "
                  "again with --ignore."});
  for (const std::size_t column : table.key) values.push_back(row[column]);
}

}  // namespace

RowWriter::Table& RowWriter::table_for(std::uint32_t id) {
  const auto found = tables_.find(id);
  if (found == tables_.end()) fail({.text = "publisher: a row has come before its table", .sqlstate = "08P01"});
  return found->second;
}

bool RowWriter::takes_rows(Table& table) {
  if (!table.here) {
    place_.target.use_plans(Session::Plans::ordinary);
    const std::string& name = table.here.emplace(describe_table(place_, table.sent)).name;
    table.missing_row = std::make_shared<Problem>(
        Problem{.text = "a row that the publisher has changed is missing from table " + name,
                .hint = "Put the row back.  To pass over such changes, run SELECT ddlrepl.let_differ(" +
                        quoted_string(name) + "); ddlrepl.resync on the publisher then sends all rows again.",
                .detail = "The follower was storing rows in table " + name + '.'});
  }
  return !table.here->is_passed_over && !(passes_over_extensions_ && table.here->is_of_extension);
}

void RowWriter::write(const Message& message) {
  if (message.kind == Kind::truncate) return truncate(message);
  if (message.kind == Kind::table) {
    Table& table = tables_[message.table];
    if (table.sent == *message.description) return;
    flush(table);
    table = {.sent = *message.description};
    return;
  }
  Table& table = table_for(message.table);
  if (!takes_rows(table)) return;
  if (message.kind == Kind::update) return update(table, message);
  const bool inserts = message.kind == Kind::insert;
  shape_.kind = message.kind;
  shape_.required.clear();
  shape_.assigned.resize(inserts ? table.here->columns.size() : 0);
  std::iota(shape_.assigned.begin(), shape_.assigned.end(), 0);
  Values& values = batch_for(table, shape_).values;
  if (inserts)
    for (const std::size_t column : shape_.assigned) values.push_back(message.new_row.at(column));
  else
    add_old_key(*table.here, message.old_row, values);
  // A row filter can turn an UPDATE into an INSERT, which then lacks the large values that were not changed.
  if (std::ranges::count(message.new_row, kUnchanged) > 0)
    stop({.text = "the publisher has sent a new row of table " + table.here->name + " without one of its values",
          .hint = "Give the table REPLICA IDENTITY FULL there, and copy it again."});
  added_to(table, message.storage, message.size, !inserts && !table.here->has_index);
}

void RowWriter::insert(const SentTable& table, std::span<const char* const> values, std::size_t rows,
                       const std::shared_ptr<void>& storage) {
  write({.kind = Kind::table, .description = std::make_shared<SentTable>(table)});
  Message row{.kind = Kind::insert, .storage = storage};
  for (std::size_t i = 0; i < rows; i++) {
    const auto own = values.subspan(i * table.columns.size(), table.columns.size());
    row.new_row.assign(own.begin(), own.end());
    write(row);
  }
  flush(table_for(0));
}

void RowWriter::update(Table& table, const Message& message) {
  const TargetTable& here = *table.here;
  const Values& now = message.new_row;
  const Values& old = message.old_row.empty() ? now : message.old_row;
  bool changes_key = false;
  shape_.kind = Kind::update;
  shape_.required.clear();
  shape_.assigned.clear();
  for (std::size_t i = 0; i < here.columns.size(); i++) {
    if (now.at(i) == kUnchanged) continue;
    const TargetColumn& column = here.columns[i];
    const bool is_key = std::ranges::count(here.key, i) > 0;
    if (is_key && is_same(old.at(i), now[i]) && (here.has_index || column.is_always_identity)) continue;
    changes_key |= is_key;
    // No UPDATE can give such a column a value. Most leave it alone, and the others fail and come again with care.
    if (column.is_always_identity && !is_key && !is_careful_ && !here.may_differ) {
      shape_.required.push_back(i);
      continue;
    }
    const std::string alter = column.is_always_identity ? "ALTER TABLE " + here.name + " ALTER " + column.name : "";
    if (!alter.empty()) relaxations_.apply({alter + " SET GENERATED BY DEFAULT", alter + " SET GENERATED ALWAYS"});
    shape_.assigned.push_back(i);
  }
  if (shape_.assigned.empty() && shape_.required.empty()) return;
  if (shape_.assigned.empty()) {
    const bool was_careful = std::exchange(is_careful_, true);
    update(table, message);
    is_careful_ = was_careful;
    return;
  }

  const bool goes_alone = changes_key || !here.has_index || here.has_other_keys;
  if (goes_alone) flush(table);
  Batch& batch = batch_for(table, shape_);
  const std::size_t start = batch.values.size();
  add_old_key(here, old, batch.values);
  std::string key;
  for (std::size_t i = start; !goes_alone && i < batch.values.size(); i++)
    key.append(batch.values[i] == nullptr ? "" : batch.values[i]).push_back('\0');
  for (const auto* columns : {&shape_.required, &shape_.assigned})
    for (const std::size_t column : *columns) batch.values.push_back(now[column]);
  if (const auto [earlier, is_first] = batch.updated.try_emplace(std::move(key), start); !is_first) {
    std::copy(batch.values.begin() + start, batch.values.end(), batch.values.begin() + earlier->second);
    batch.values.resize(start);
    batch.rows--;
  }
  added_to(table, message.storage, message.size, goes_alone);
}

void RowWriter::truncate(const Message& message) {
  flush_all();
  Strings oids;
  for (const std::uint32_t id : message.truncated) {
    Table& table = table_for(id);
    if (!takes_rows(table)) continue;
    for (const Relaxations::Pair& pair : table.here->obstacles) relaxations_.apply(pair);
    oids.push_back(table.here->oid);
  }
  place_.target.use_plans(Session::Plans::ordinary);
  empty_tables(place_.target, oids, message.restarts_sequences);
}

RowWriter::Batch& RowWriter::batch_for(Table& table, const RowShape& shape) {
  if (table.here->has_triggers) flush_all();  // They may read any table.
  if (table.batch.shape != shape) {
    flush(table);
    table.batch.shape = shape;
  }
  return table.batch;
}

void RowWriter::added_to(Table& table, const std::shared_ptr<void>& storage, std::size_t bytes, bool goes_alone) {
  Batch& batch = table.batch;
  if (batch.rows++ == 0) waiting_.insert(&table);
  batch.storage.push_back(storage);
  waiting_bytes_ += bytes;
  if (goes_alone || is_careful_ || table.here->has_triggers || batch.rows == kMostRows) flush(table);
  if (waiting_bytes_ > kMostWaitingBytes) flush_all();
  if (prepared_ < kMostStatements) return;
  flush_all();
  forget_tables();
}

void RowWriter::send(Table& table, std::size_t first, std::size_t rows) {
  const TargetTable& here = *table.here;
  const Batch& batch = table.batch;
  const std::size_t width = batch.values.size() / batch.rows;
  const auto values = std::span(batch.values).subspan(first * width, rows * width);
  // A trigger of the DBA's may turn a new row away.
  const bool counts = batch.shape.kind == Kind::insert ? !here.has_triggers : !here.may_differ;
  const Expectation expectation{.rows = counts ? static_cast<long long>(rows) : -1,
                                .returns_count = here.runs_as_owner,
                                .otherwise = table.missing_row};
  Session& target = place_.target;
  if (here.runs_as_owner) {
    const auto literal = [&](std::size_t i) { return values[i] == nullptr ? "NULL" : quoted_string(values[i]); };
    target.queue(place_.authors.query_for(here.owner, statement_for(here, batch.shape, rows, literal)), expectation);
    return target.queue("SET search_path = pg_catalog, pg_temp");
  }
  std::string& name = table.statements[{batch.shape, rows}];
  if (name.empty()) {
    name = statement_name(prepared_++);
    target.prepare(name,
                   statement_for(here, batch.shape, rows, [](std::size_t i) { return '$' + std::to_string(i + 1); }));
  }
  target.queue_prepared(name, values, expectation);
}

void RowWriter::flush(Table& table) {
  Batch& batch = table.batch;
  if (batch.rows == 0) return;
  for (const Relaxations::Pair& pair : table.here->obstacles) relaxations_.apply(pair);
  place_.target.use_plans(table.here->has_triggers ? Session::Plans::ordinary : Session::Plans::by_key);
  const std::size_t width = batch.values.size() / batch.rows;
  std::size_t sent = 0;
  for (const std::size_t rows : {kMostRows, kFewerRows, std::size_t{1}})
    for (; batch.rows - sent >= rows && (rows == 1 || rows * width <= kMostValues); sent += rows)
      send(table, sent, rows);
  batch.rows = 0;
  batch.values.clear();
  batch.storage.clear();
  batch.updated.clear();
  waiting_.erase(&table);
}

void RowWriter::flush_all() {
  while (!waiting_.empty()) flush(**waiting_.begin());
  waiting_bytes_ = 0;
}

void RowWriter::finish() {
  flush_all();
  relaxations_.restore();
}

void RowWriter::forget_tables() {
  for (; prepared_ > 0; prepared_--) place_.target.queue("DEALLOCATE " + statement_name(prepared_ - 1));
  for (auto& entry : tables_) {
    entry.second.here.reset();
    entry.second.statements.clear();
  }
}

}  // namespace ddlrepl::cli::follow
