// Values as text that reads the same on every node.
#pragma once

#include "pg/session.hpp"
#include "rows/storage.hpp"

namespace ddlrepl::rows {

// While this lives, no setting of the session changes how a value is written or read.
class PortableText : public pg::OwnSettings {
 public:
  PortableText();
};

// Writes some columns of a table's rows as text.
class ColumnWriter {
 public:
  ColumnWriter(const pg::OpenRelation& table, const core::Strings& columns);  // They must all exist.

  // Appends them to `text` as one row, in the form of core/row_text.hpp.
  void append(std::string& text, TupleTableSlot* row);

 private:
  struct Column {
    AttrNumber number;
    FmgrInfo output;
  };
  std::vector<Column> columns_;
};

}  // namespace ddlrepl::rows
