#include "rows/storage.hpp"

#include "pg/compat.hpp"
#include "pg/relations.hpp"
#include "pg/session.hpp"

extern "C" {
#include "access/heapam.h"
#include "access/heaptoast.h"
#include "access/tableam.h"
#include "catalog/index.h"
#include "pgstat.h"
#include "storage/predicate.h"
#include "utils/tuplestore.h"
}

namespace ddlrepl::rows {
namespace {

constexpr int kSpoolKilobytes = 4096;  // the rest goes to a temporary file

// Calls `visit`, inside a guard, for each row until it returns false.
template <class F>
void for_each_row(const pg::OpenRelation& table, F visit) {
  const pg::FreshSnapshot snapshot;
  pg::guarded([&] {
    TupleTableSlot* row = table_slot_create(table.get(), nullptr);
    TableScanDesc scan = table_beginscan_strat(table.get(), GetActiveSnapshot(), 0, nullptr, true, false);
    while (table_scan_getnextslot(scan, ForwardScanDirection, row) && visit(row)) CHECK_FOR_INTERRUPTS();
    table_endscan(scan);
    ExecDropSingleTupleTableSlot(row);
  });
}

}  // namespace

bool has_rows(Oid table) {
  bool found = false;
  if (PG(get_rel_relkind(table)) == RELKIND_RELATION)
    for_each_row(pg::OpenRelation(table, AccessShareLock), [&](TupleTableSlot*) { return !(found = true); });
  return found;
}

void empty_table(Oid table) {
  const pg::OpenRelation open(table, AccessExclusiveLock);
  if (open->rd_rel->relkind != RELKIND_RELATION) return;
  const pg::FreshSnapshot snapshot;
  PG(CheckTableForSerializableConflictIn(open.get()));
  PG(pg::compat::replace_file(open.get()));
  if (OidIsValid(open->rd_rel->reltoastrelid)) {
    const pg::OpenRelation toast(open->rd_rel->reltoastrelid, AccessExclusiveLock);
    PG(pg::compat::replace_file(toast.get()));
  }
  PG(pg::compat::reindex(table, REINDEX_REL_PROCESS_TOAST));
  PG(pgstat_count_truncate(open.get()));
}

uint64 reinsert_rows(Oid table) {
  if (!has_rows(table)) return 0;
  const pg::Scratch scratch;
  const pg::OpenRelation open(table, AccessExclusiveLock);
  MemoryContext per_row = PG(AllocSetContextCreate(CurrentMemoryContext, "ddlrepl row", ALLOCSET_DEFAULT_SIZES));
  Tuplestorestate* spool = PG(tuplestore_begin_heap(false, false, kSpoolKilobytes));
  uint64 count = 0;
  for_each_row(open, [&](TupleTableSlot* row) {
    MemoryContext before = MemoryContextSwitchTo(per_row);
    slot_getallattrs(row);
    for (int i = 0; i < row->tts_tupleDescriptor->natts; i++)
      row->tts_isnull[i] |= TupleDescAttr(row->tts_tupleDescriptor, i)->attisdropped;
    tuplestore_puttuple(spool, toast_build_flattened_tuple(row->tts_tupleDescriptor, row->tts_values, row->tts_isnull));
    MemoryContextSwitchTo(before);
    MemoryContextReset(per_row);
    return ++count > 0;
  });

  empty_table(table);
  const pg::FreshSnapshot snapshot;
  pg::guarded([&] {
    TupleTableSlot* row = MakeSingleTupleTableSlot(RelationGetDescr(open.get()), &TTSOpsMinimalTuple);
    BulkInsertState bulk = GetBulkInsertState();
    const CommandId command = GetCurrentCommandId(true);
    while (tuplestore_gettupleslot(spool, true, false, row)) {
      CHECK_FOR_INTERRUPTS();
      MemoryContext before = MemoryContextSwitchTo(per_row);
      table_tuple_insert(open.get(), row, command, TABLE_INSERT_SKIP_FSM, bulk);
      MemoryContextSwitchTo(before);
      MemoryContextReset(per_row);
    }
    FreeBulkInsertState(bulk);
    table_finish_bulk_insert(open.get(), TABLE_INSERT_SKIP_FSM);
    ExecDropSingleTupleTableSlot(row);
    tuplestore_end(spool);
    CommandCounterIncrement();
    pg::compat::reindex(table, 0);
  });
  return count;
}

}  // namespace ddlrepl::rows
