// Stores rows in a table as the apply worker does: with the defaults of the columns that are not sent, through the
// table's BEFORE triggers and constraints, and into the right partition.
#pragma once

#include "pg/compat_executor.hpp"
#include "pg/relations.hpp"

namespace ddlrepl::subscription {

class RowInserter {
 public:
  // Logical decoding sees nothing of the rows that go into one of the `unseen` tables.
  RowInserter(const pg::OpenRelation& table, const core::Strings& columns, const std::set<Oid>& unseen);
  ~RowInserter();
  RowInserter(const RowInserter&) = delete;

  Datum read(std::size_t column, char* text);

  // Takes a value for each of the columns. Returns the table that has stored the row, unless a trigger has dropped it.
  Oid insert(const pg::Field* values);

 private:
  struct Input {
    int position;  // in the table's rows, from 0
    FmgrInfo function;
    Oid parameter;
    int32 modifier;
  };

  void add_input(const std::string& name);
  void add_default(int position);
  Oid route_and_store(TupleTableSlot* row);

  const pg::OpenRelation& table_;
  const std::set<Oid>& unseen_;
  std::vector<Input> inputs_;
  std::vector<std::pair<int, ExprState*>> defaults_;
  EState* state_ = nullptr;
  ModifyTableState* statement_ = nullptr;
  TupleTableSlot* row_ = nullptr;
};

}  // namespace ddlrepl::subscription
