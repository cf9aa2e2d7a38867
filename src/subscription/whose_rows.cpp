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

TransactionId marked_stale_by(Oid table) {
  for (Oid member : pg::with_ancestors(table))
    if (following(my_subscription().oid, member).released())
      return HeapTupleHeaderGetRawXmin(
          PG(SearchSysCacheCopy2(SUBSCRIPTIONRELMAP, ObjectIdGetDatum(member), ObjectIdGetDatum(my_subscription().oid)))
              ->t_data);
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
void mark_stale(Oid table) {
  pg::in_subtransaction([&] { set_following(my_subscription().oid, table, {SUBREL_STATE_READY, kReleased}); });
}

bool has_rows_written_since(Oid table) {
  const TransactionId mark = marked_stale_by(table);
  const pg::OpenRelation open(table, AccessShareLock);
  if (!TransactionIdIsNormal(mark) || open->rd_rel->relkind != RELKIND_RELATION ||
      open->rd_rel->relam != HEAP_TABLE_AM_OID)
    return false;
  const TransactionId next = PG(ReadNextTransactionId());
  bool found = false;
  rows::for_each_row(open, [&](TupleTableSlot* row) {
    bool null = false;
    const TransactionId writer =
        DatumGetTransactionId(PG(slot_getsysattr(row, MinTransactionIdAttributeNumber, &null)));
    found = TransactionIdFollows(writer, mark) && TransactionIdPrecedes(writer, next);
    return !found;
  });
  return found;
}

}  // namespace ddlrepl::subscription
