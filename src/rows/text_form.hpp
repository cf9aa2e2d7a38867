// Values as text that reads the same on every node.
#pragma once

#include <array>

#include "pg/session.hpp"
#include "rows/storage.hpp"

namespace ddlrepl::rows {

// While this lives, no setting of the session changes how a value is written or read.
class PortableText : public pg::OwnSettings {
 public:
  PortableText();
};

// It changes only what is needed to read such text.
class ReadingSettings : public pg::Settings {
 public:
  ReadingSettings();
};

// Writes some columns of a table's rows as text.
class ColumnWriter {
 public:
  ColumnWriter(const pg::OpenRelation& table, const core::Strings& columns);  // They must all exist.

  // Appends them to `text` as one row, in the form of core/row_text.hpp.
  void append(std::string& text, TupleTableSlot* row);

  // The same in the form of core/table_rows.hpp. The slot must have all its values, as for_each_row leaves it.
  void append_for_copy(std::string& text, TupleTableSlot* row);

  // From now on, values are written for a subscriber that has this server's dialect.
  void write_for_own_dialect(const pg::OpenRelation& table);

 private:
  struct Column {
    AttrNumber number;
    FmgrInfo output;
  };

  std::string_view text_of(Column& column, Datum value);  // valid until the next call

  std::vector<Column> columns_;
  std::array<char, 32> digits_{};
};

}  // namespace ddlrepl::rows
