#include "babelfish/tds_receipt.hpp"

#include "pg/relations.hpp"
#include "pg/sql.hpp"
#include "store/extension.hpp"

extern "C" {
#include "access/heapam.h"
#include "storage/lmgr.h"
#include "utils/inval.h"
#include "utils/timestamp.h"
}

namespace ddlrepl::babelfish {
namespace {

constexpr uint16 kReceiptLock = 1;  // It sets this lock apart from the worker's claim on the same event.

// Under this origin, the receipt is no part of the event's history.
Datum origin_of_receipt(const core::Event& event) { return pg::to_text("tds " + event.origin); }

}  // namespace

void promise_tds_receipt(const core::Event& event) {
  const Oid log = store::own_relation("replay_log");
  PG(LockDatabaseObject(log, static_cast<Oid>(event.id), kReceiptLock, ExclusiveLock));
}

void write_tds_receipt(const core::Event& event) {
  const NameData no_subscription{};
  const Interval no_time{};
  pg::OpenRelation(store::own_relation("replay_log"), RowExclusiveLock)
      .insert({Int64GetDatum(event.id), origin_of_receipt(event), NameGetDatum(&no_subscription),
               pg::to_text(event.command_tag), pg::to_text("committed over tds"), pg::Field(),
               TimestampTzGetDatum(event.happened_at), TimestampTzGetDatum(GetCurrentTimestamp()),
               PointerGetDatum(&no_time)});
}

bool take_tds_receipt(const core::Event& event) {
  const pg::OpenRelation log(store::own_relation("replay_log"), RowExclusiveLock);
  // The session of a worker that has died may still be committing.
  promise_tds_receipt(event);
  PG(UnlockDatabaseObject(RelationGetRelid(log.get()), static_cast<Oid>(event.id), kReceiptLock, ExclusiveLock));
  pg::Scan scan(log, pg::replica_identity_index(log),
                {{1, F_INT8EQ, Int64GetDatum(event.id)}, {2, F_TEXTEQ, origin_of_receipt(event)}});
  HeapTuple receipt = scan.next();
  if (receipt == nullptr) return false;
  PG(simple_heap_delete(log.get(), &receipt->t_self));
  PG(AcceptInvalidationMessages());
  return true;
}

}  // namespace ddlrepl::babelfish
