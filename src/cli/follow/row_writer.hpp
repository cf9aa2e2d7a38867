// Stores the rows that arrive.
//
// A statement for each row would take twice the time of the server's own worker. So like changes to one table wait, and
// go into one statement, where a row that is updated again and again is written once. That changes their order only
// where nothing can tell: foreign keys are not checked, and a table with triggers or further unique keys is left out.
#pragma once

#include <unordered_map>

#include "cli/follow/row_statements.hpp"

namespace ddlrepl::cli::follow {

class RowWriter {
 public:
  explicit RowWriter(Workplace& place) : place_(place), relaxations_(place.target) {}

  // Takes a table's description, a change to a row, or a TRUNCATE.
  void write(const Message& message);

  // Inserts so many rows, whose values follow one another and lie in `storage`.
  void insert(const SentTable& table, std::span<const char* const> values, std::size_t rows,
              const std::shared_ptr<void>& storage);

  // Sends all that waits. Call it before a commit, and before anything else reads the tables.
  void finish();

  // After `finish`: the tables are looked at anew before their next rows.
  void forget_tables();

  // Each change then has its own statement, in the publisher's order, so that a failure is that change's own.
  void set_careful(bool is_careful) { is_careful_ = is_careful; }

  // While an extension's script runs on the publisher, the subscriber has run it too.
  void pass_over_extensions(bool passes_over) { passes_over_extensions_ = passes_over; }

 private:
  struct Batch {
    RowShape shape;
    std::size_t rows = 0;
    Values values;
    std::vector<std::shared_ptr<void>> storage;
    std::unordered_map<std::string, std::size_t> updated;  // where the values for a key begin
  };
  struct Table {
    SentTable sent;
    std::optional<TargetTable> here{};
    std::shared_ptr<const Problem> missing_row{};
    std::map<std::pair<RowShape, std::size_t>, std::string> statements{};  // by their shape and number of rows
    Batch batch{};
  };

  Table& table_for(std::uint32_t id);
  bool takes_rows(Table& table);
  void truncate(const Message& message);
  void update(Table& table, const Message& message);
  Batch& batch_for(Table& table, const RowShape& shape);
  void added_to(Table& table, const std::shared_ptr<void>& storage, std::size_t bytes, bool goes_alone);
  void send(Table& table, std::size_t first, std::size_t rows);
  void flush(Table& table);
  void flush_all();

  Workplace& place_;
  Relaxations relaxations_;
  std::unordered_map<std::uint32_t, Table> tables_;  // by the publisher's OID; zero is for `insert`
  std::set<Table*> waiting_;
  std::size_t waiting_bytes_ = 0;
  std::size_t prepared_ = 0;
  RowShape shape_;  // It is kept only for its memory.
  bool is_careful_ = false;
  bool passes_over_extensions_ = false;
};

}  // namespace ddlrepl::cli::follow
