#include "babelfish/translate/existing_rows.hpp"

#include "babelfish/translate/translator.hpp"
#include "pg/session.hpp"
#include "pg/sql.hpp"
#include "rows/storage.hpp"
#include "store/extension.hpp"

extern "C" {
#include "catalog/pg_sequence.h"
#include "utils/datum.h"
}

namespace ddlrepl::translate {

bool find_fill(Oid table, core::Piece& column) {
  const std::string name = pg::split_identifiers(column.name).at(0);
  MemoryContext memory = CurrentMemoryContext;
  std::optional<NullableDatum> first;
  bool is_uniform = true;
  for (Oid member : rows::storing_tables(table)) {
    const pg::OpenRelation open(member, AccessShareLock);
    const int position = PG(get_attnum(member, name.c_str())) - 1;
    const FormData_pg_attribute attribute = *TupleDescAttr(open->rd_att, position);
    rows::for_each_row(open, [&](TupleTableSlot* row) {
      const NullableDatum value{row->tts_values[position], row->tts_isnull[position]};
      if (!first) {
        first = value;
        MemoryContext before = MemoryContextSwitchTo(memory);
        if (!value.isnull) first->value = PG(datumTransfer(value.value, attribute.attbyval, attribute.attlen));
        MemoryContextSwitchTo(before);
      }
      is_uniform &=
          column.column.identity.empty() && value.isnull == first->isnull &&
          (value.isnull || PG(datum_image_eq(value.value, first->value, attribute.attbyval, attribute.attlen)));
      // A row that lacks the column shows that the table has not been rewritten, and that the others lack it too.
      return is_uniform && HeapTupleHeaderGetNatts(PG(ExecFetchSlotHeapTuple(row, false, nullptr))->t_data) > position;
    });
  }
  if (first && is_uniform && (!first->isnull || !column.column.default_value.empty()))
    column.fill =
        constant(first->value, first->isnull, type_of(PG(get_atttype(table, get_attnum(table, name.c_str()))))).sql;
  return is_uniform;
}

std::string next_value(Oid sequence) {
  const auto* options = pg::cached<Form_pg_sequence>(SEQRELID, sequence);
  const pg::Role owner(store::extension_owner());
  return pg::query_column(
             "SELECT least(greatest(last_value + is_called::integer * $1::numeric, $2::bigint), $3::bigint) FROM " +
                 pg::qualified(pg::name_of(sequence)),
             {std::to_string(options->seqincrement), std::to_string(options->seqmin), std::to_string(options->seqmax)})
      .at(0);
}

}  // namespace ddlrepl::translate
