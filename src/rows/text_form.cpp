#include "rows/text_form.hpp"

#include <charconv>

#include "core/row_text.hpp"
#include "core/table_rows.hpp"
#include "dialect/dialect.hpp"

extern "C" {
#include "common/shortest_dec.h"
}

namespace ddlrepl::rows {

PortableText::PortableText() {
  force("IntervalStyle", "postgres");
  force("TimeZone", "UTC");
  force("bytea_output", "hex");
  for (const auto& [name, value] : core::kReadingSettings) force(name, value);
}

ReadingSettings::ReadingSettings() {
  for (const auto& [name, value] : core::kReadingSettings) force(name, value);
}

ColumnWriter::ColumnWriter(const pg::OpenRelation& table, const core::Strings& columns) : columns_(columns.size()) {
  for (std::size_t i = 0; i < columns.size(); i++) {
    pg::guarded([&] {
      columns_[i].number = get_attnum(RelationGetRelid(table.get()), columns[i].c_str());
      if (columns_[i].number <= 0) elog(ERROR, "column \"%s\" does not exist", columns[i].c_str());
      Oid output = InvalidOid;
      bool varlena = false;
      getTypeOutputInfo(TupleDescAttr(RelationGetDescr(table.get()), columns_[i].number - 1)->atttypid, &output,
                        &varlena);
      fmgr_info(output, &columns_[i].output);
    });
  }
}

void ColumnWriter::write_for_own_dialect(const pg::OpenRelation& table) {
  for (Column& column : columns_)
    if (dialect::current().is_sent_as_bytes(TupleDescAttr(RelationGetDescr(table.get()), column.number - 1)->atttypid))
      PG(fmgr_info(F_BYTEAOUT, &column.output));
}

// The table is locked meanwhile, so the most common types do without their output functions.
std::string_view ColumnWriter::text_of(Column& column, Datum value) {
  const auto integer = [&](int64 number) {
    return std::string_view(digits_.data(), std::to_chars(digits_.begin(), digits_.end(), number).ptr);
  };
  switch (column.output.fn_oid) {
    case F_INT2OUT:
      return integer(DatumGetInt16(value));
    case F_INT4OUT:
      return integer(DatumGetInt32(value));
    case F_INT8OUT:
      return integer(DatumGetInt64(value));
    case F_FLOAT8OUT:
      static_assert(sizeof digits_ >= DOUBLE_SHORTEST_DECIMAL_LEN);
      return {digits_.data(), digits_.data() + double_to_shortest_decimal_bufn(DatumGetFloat8(value), digits_.data())};
    case F_TEXTOUT:
    case F_VARCHAROUT:
    case F_BPCHAROUT:
      if (const char* stored = DatumGetPointer(value); !VARATT_IS_EXTERNAL(stored) && !VARATT_IS_COMPRESSED(stored))
        return {VARDATA_ANY(stored), VARSIZE_ANY_EXHDR(stored)};
      [[fallthrough]];
    default:
      return PG(OutputFunctionCall(&column.output, value));
  }
}

void ColumnWriter::append_for_copy(std::string& text, TupleTableSlot* row) {
  for (Column& column : columns_) {
    const int i = column.number - 1;
    if (&column != columns_.data()) text += '\t';
    core::append_copy_value(text,
                            row->tts_isnull[i] ? std::nullopt : std::optional(text_of(column, row->tts_values[i])));
  }
  text += '\n';
}

void ColumnWriter::append(std::string& text, TupleTableSlot* row) {
  for (Column& column : columns_) {
    const char* value = pg::guarded([&]() -> char* {
      bool null = false;
      const Datum stored = slot_getattr(row, column.number, &null);
      return null ? nullptr : OutputFunctionCall(&column.output, stored);
    });
    core::append_field(text, value);
  }
  core::end_row(text);
}

}  // namespace ddlrepl::rows
