#include "rows/storage.hpp"

#include "pg/compat.hpp"
#include "pg/session.hpp"

extern "C" {
#include "access/tableam.h"
#include "pgstat.h"
#include "storage/bufmgr.h"
#include "storage/predicate.h"
}

namespace ddlrepl::rows {

void for_each_row(const pg::OpenRelation& table, const std::function<bool(TupleTableSlot*)>& visit) {
  const pg::FreshSnapshot snapshot;
  const pg::Scratch scratch;
  MemoryContext per_row = PG(AllocSetContextCreate(CurrentMemoryContext, "ddlrepl row", ALLOCSET_DEFAULT_SIZES));
  TupleTableSlot* row = PG(table_slot_create(table.get(), nullptr));
  // A scan under an MVCC snapshot would take predicate locks, and so cause serialization failures.
  Snapshot visible = IsolationIsSerializable() ? SnapshotSelf : GetActiveSnapshot();
  TableScanDesc scan = PG(table_beginscan_strat(table.get(), visible, 0, nullptr, true, false));
  const auto next = [&] {
    CHECK_FOR_INTERRUPTS();
    MemoryContextReset(per_row);
    if (!table_scan_getnextslot(scan, ForwardScanDirection, row)) return false;
    slot_getallattrs(row);
    return true;
  };
  for (bool more = true; more && pg::guarded(next);) {
    const pg::Swap<MemoryContext> memory(CurrentMemoryContext, per_row);
    more = visit(row);
  }
  PG(table_endscan(scan));
  PG(ExecDropSingleTupleTableSlot(row));
}

std::vector<Oid> with_partitions(Oid table) {
  return PG(get_rel_relkind(table)) == RELKIND_PARTITIONED_TABLE ? pg::with_descendants(table) : std::vector{table};
}

std::vector<Oid> storing_tables(Oid table) {
  if (PG(get_rel_relkind(table)) != RELKIND_PARTITIONED_TABLE) return {table};
  std::vector<Oid> partitions = pg::with_descendants(table);
  std::erase_if(partitions, [](Oid member) { return PG(get_rel_relkind(member)) != RELKIND_RELATION; });
  return partitions;
}

bool has_rows(Oid table) {
  bool found = false;
  if (PG(get_rel_relkind(table)) == RELKIND_RELATION)
    for_each_row(pg::OpenRelation(table, AccessShareLock), [&](TupleTableSlot*) { return !(found = true); });
  return found;
}

bool stores_rows(Oid table) { return std::ranges::any_of(storing_tables(table), has_rows); }

int64 count_rows(Oid table) {
  int64 count = 0;
  for (Oid member : storing_tables(table))
    for_each_row(pg::OpenRelation(member, AccessShareLock), [&](TupleTableSlot*) { return ++count > 0; });
  return count;
}

int64 stored_bytes(Oid table) {
  const pg::OpenRelation open(table, AccessShareLock);
  if (!RELKIND_HAS_STORAGE(open->rd_rel->relkind)) return 0;
  const Oid toast = open->rd_rel->reltoastrelid;
  return int64{BLCKSZ} * PG(RelationGetNumberOfBlocks(open.get())) + (OidIsValid(toast) ? stored_bytes(toast) : 0);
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

}  // namespace ddlrepl::rows
