#include "rows/text_form.hpp"

#include "core/row_text.hpp"

namespace ddlrepl::rows {

PortableText::PortableText() {
  force("IntervalStyle", "postgres");
  force("TimeZone", "UTC");
  force("bytea_output", "hex");
  force("lc_monetary", "C");
  force("xmloption", "content");
  force("array_nulls", "on");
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
