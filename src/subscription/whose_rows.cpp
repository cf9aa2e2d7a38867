#include "subscription/whose_rows.hpp"

#include "pg/session.hpp"
#include "rows/storage.hpp"
#include "subscription/following.hpp"

extern "C" {
#include "access/sysattr.h"
#include "access/transam.h"
#include "catalog/pg_am.h"
}

namespace ddlrepl::subscription {
namespace {

// The transaction that has marked all the table's rows as stale, if any has.
TransactionId marked_stale_by(Oid table) {
  const Oid subscription = my_subscription().oid;
  for (Oid member : pg::with_ancestors(table)) {
    const Following state = following(subscription, member);
    if (!state.released()) continue;
    if (state.position == kMixed) break;
    HeapTuple mark =
        PG(SearchSysCacheCopy2(SUBSCRIPTIONRELMAP, ObjectIdGetDatum(member), ObjectIdGetDatum(subscription)));
    return HeapTupleHeaderGetRawXmin(mark->t_data);
  }
  return InvalidTransactionId;
}

}  // namespace

Rows whose_rows(Oid table) {
  Rows whose = Rows::own;
  for (Oid member : pg::with_ancestors(table)) {
    const Following state = following(my_subscription().oid, member);
    if (state.released() && whose == Rows::own) return Rows::stale;
    if (state.awaits_copy()) return Rows::uncopied;
    if (state.active()) whose = Rows::publishers;
  }
  return whose;
}

// A subtransaction has a higher ID than all that has written the rows so far.
void mark_stale(Oid subscription, Oid table, bool may_be_mixed) {
  const Following mark{SUBREL_STATE_READY, may_be_mixed ? kMixed : kReleased};
  pg::in_subtransaction([&] { set_following(subscription, table, mark); });
}

bool may_have_own_rows(Oid table) {
  if (!rows::has_rows(table)) return false;
  const TransactionId mark = marked_stale_by(table);
  const pg::OpenRelation open(table, AccessShareLock);
  if (!TransactionIdIsNormal(mark) || !knows_writers(open)) return true;
  bool found = false;
  rows::for_each_row(open, [&](TupleTableSlot* row) { return !(found = is_written_since(row, mark)); });
  return found;
}

bool knows_writers(const pg::OpenRelation& table) { return table->rd_rel->relam == HEAP_TABLE_AM_OID; }

TransactionId writer_of(TupleTableSlot* row) {
  bool null = false;
  return DatumGetTransactionId(PG(slot_getsysattr(row, MinTransactionIdAttributeNumber, &null)));
}

// A frozen row keeps its writer's ID, which may be so old that it seems to lie in the future.
bool is_written_since(TupleTableSlot* row, TransactionId transaction) {
  const TransactionId writer = writer_of(row);
  return TransactionIdFollowsOrEquals(writer, transaction) &&
         TransactionIdPrecedes(writer, PG(ReadNextTransactionId()));
}

}  // namespace ddlrepl::subscription
