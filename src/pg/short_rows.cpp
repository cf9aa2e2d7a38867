#include "pg/short_rows.hpp"

#include "pg/error.hpp"
#include "pg/session.hpp"

namespace ddlrepl::pg {
namespace {

LogicalDecodeChangeCB send_change = nullptr;  // pgoutput has one function for rows, whether they are streamed or not

bool is_short(HeapTuple row, Relation table) {
  const TupleDesc columns = RelationGetDescr(table);
  return row != nullptr && table->rd_rel->relispartition && columns->constr != nullptr &&
         columns->constr->missing != nullptr && static_cast<int>(HeapTupleHeaderGetNatts(row->t_data)) < columns->natts;
}

void send_with_whole_row(LogicalDecodingContext* context, ReorderBufferTXN* transaction, Relation table,
                         ReorderBufferChange* change) {
  HeapTuple old_row = compat::tuple_of(change->data.tp.oldtuple);
  if (!is_short(old_row, table)) return send_change(context, transaction, table, change);
  entry([&] {
    HeapTuple whole = PG(heap_expand_tuple(old_row, RelationGetDescr(table)));
    {
      const Swap<HeapTupleData> replaced(*old_row, *whole);
      PG(send_change(context, transaction, table, change));
    }
    heap_freetuple(whole);
  });
}

}  // namespace

void complete_short_rows(LogicalDecodingContext& context) {
  if (context.callbacks.change_cb == send_with_whole_row) return;
  send_change = std::exchange(context.callbacks.change_cb, send_with_whole_row);
  context.callbacks.stream_change_cb = send_with_whole_row;
}

}  // namespace ddlrepl::pg
