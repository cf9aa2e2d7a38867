#include "rows/scratch_files.hpp"

#include "pg/compat_rows.hpp"
#include "pg/hooks.hpp"
#include "pg/session.hpp"
#include "rows/storage.hpp"
#include "store/extension.hpp"

extern "C" {
#include "access/heaptoast.h"
#include "access/tableam.h"
#include "catalog/heap.h"
#include "catalog/toasting.h"
#include "utils/tuplestore.h"
}

namespace ddlrepl::rows {
namespace {

constexpr int kSpoolKilobytes = 4096;  // The rest goes to a temporary file.

// Each use leaves two old versions of the scratch table's row in pg_class, and every later use has to step over them.
constexpr int kUsesOfOneTable = 64;

struct Files {
  Oid main;
  Oid toast_table;
};

Files files_of(Relation table) { return {table->rd_rel->relfilenode, table->rd_rel->reltoastrelid}; }

// GRANT changes a table's row in pg_class without a lock on the table, and of two such changes the later one fails.
// This waits for a GRANT that is under way, and makes later ones wait until this transaction has ended.
void claim_class_row(Oid table) {
  const pg::OpenRelation classes(RelationRelationId, RowExclusiveLock);
  std::optional<ItemPointerData> locked;
  for (;;) {
    SnapshotData dirty;
    InitDirtySnapshot(dirty);
    pg::Scan scan(classes, ClassOidIndexId, {{Anum_pg_class_oid, F_OIDEQ, ObjectIdGetDatum(table)}}, &dirty);
    HeapTuple row = scan.next();
    if (row == nullptr) continue;  // The scan has fallen between two versions of the row.
    if (TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetXmin(row->t_data))) return;
    const TransactionId writer = TransactionIdIsValid(dirty.xmin) ? dirty.xmin : dirty.xmax;
    if (locked && !TransactionIdIsValid(writer) && ItemPointerEquals(&*locked, &row->t_self)) return;
    if (locked) pg::compat::unlock_class_row(classes.get(), &*locked);
    locked.reset();
    if (TransactionIdIsValid(writer))
      PG(XactLockTableWait(writer, nullptr, nullptr, XLTW_None));
    else
      pg::compat::lock_class_row(classes.get(), &locked.emplace(row->t_self));
  }
}

// The server's own helper would mark the file as new in this transaction, and a later TRUNCATE would then empty the
// table's real file in place.
void assign_files(Oid table, const Files& files) {
  const pg::OpenRelation classes(RelationRelationId, RowExclusiveLock);
  pg::Scan scan(classes, ClassOidIndexId, {{Anum_pg_class_oid, F_OIDEQ, ObjectIdGetDatum(table)}});
  HeapTuple found = scan.next();
  HeapTuple row = PG(heap_copytuple(found));
  pg::form<Form_pg_class>(row)->relfilenode = files.main;
  pg::form<Form_pg_class>(row)->reltoastrelid = files.toast_table;
  ItemPointerData place = row->t_self;
  pg::compat::lock_class_row(classes.get(), &place);
  PG(CatalogTupleUpdate(classes.get(), &place, row));
  pg::compat::unlock_class_row(classes.get(), &place);
}

// A description of the scratch table with the real table's columns. The rows are written through this, and not through
// the real table's, so that they count in no statistics and conflict with no serializable reader.
class Writer {
 public:
  Writer(Relation scratch, Relation table) : relation_(*scratch), class_row_(*scratch->rd_rel) {
    relation_.rd_smgr = nullptr;
    relation_.rd_rel = &class_row_;
    relation_.rd_att = PG(CreateTupleDescCopy(RelationGetDescr(table)));
    relation_.rd_amcache = nullptr;
    class_row_.relnatts = table->rd_rel->relnatts;
    pg::compat::stop_counting(&relation_);
  }
  ~Writer() { RelationCloseSmgr(&relation_); }
  Writer(const Writer&) = delete;

  void write(Tuplestorestate* spool) {
    MemoryContext per_row = PG(AllocSetContextCreate(CurrentMemoryContext, "ddlrepl row", ALLOCSET_DEFAULT_SIZES));
    pg::guarded([&] {
      TupleTableSlot* row = MakeSingleTupleTableSlot(relation_.rd_att, &TTSOpsMinimalTuple);
      BulkInsertState bulk = GetBulkInsertState();
      const CommandId command = GetCurrentCommandId(true);
      while (tuplestore_gettupleslot(spool, true, false, row)) {
        CHECK_FOR_INTERRUPTS();
        MemoryContext before = MemoryContextSwitchTo(per_row);
        table_tuple_insert(&relation_, row, command, TABLE_INSERT_SKIP_FSM, bulk);
        MemoryContextSwitchTo(before);
        MemoryContextReset(per_row);
      }
      FreeBulkInsertState(bulk);
      table_finish_bulk_insert(&relation_, TABLE_INSERT_SKIP_FSM);
      ExecDropSingleTupleTableSlot(row);
    });
  }

 private:
  RelationData relation_;
  FormData_pg_class class_row_;
};

uint64 spool_rows(const pg::OpenRelation& table, Tuplestorestate* spool) {
  uint64 count = 0;
  for_each_row(table, [&](TupleTableSlot* row) {
    TupleDesc columns = row->tts_tupleDescriptor;
    for (int i = 0; i < columns->natts; i++) row->tts_isnull[i] |= TupleDescAttr(columns, i)->attisdropped;
    PG(tuplestore_puttuple(spool, toast_build_flattened_tuple(columns, row->tts_values, row->tts_isnull)));
    return ++count > 0;
  });
  return count;
}

void write_as(const pg::OpenRelation& table, const pg::OpenRelation& scratch, Tuplestorestate* spool) {
  const Files real = files_of(table.get());
  const Files borrowed = files_of(scratch.get());
  const auto exchange = [&](const Files& for_table, const Files& for_scratch) {
    assign_files(RelationGetRelid(table.get()), for_table);
    assign_files(RelationGetRelid(scratch.get()), for_scratch);
    PG(CommandCounterIncrement());
  };
  Writer writer(scratch.get(), table.get());
  try {
    exchange(borrowed, real);
    writer.write(spool);
    exchange(real, borrowed);
  } catch (...) {
    // Rolling back to a savepoint does not rebuild the description of a table that an older cursor holds open.
    pg::compat::point_at_file(table.get(), real.main);
    table->rd_rel->reltoastrelid = real.toast_table;
    throw;
  }
}

}  // namespace

Oid ScratchFiles::scratch_table_for(Relation table) {
  const Oid tablespace = table->rd_rel->reltablespace;
  const Oid method = table->rd_rel->relam;
  auto& [scratch, uses] = by_tablespace_and_method_[{tablespace, method}];
  if (uses++ % kUsesOfOneTable != 0) return scratch;
  const Oid schema = PG(get_rel_namespace(store::bridge_table()));
  // With a name that another open transaction has used, this would wait for that transaction.
  const std::string name =
      "scratch_" + std::to_string(PG(GetTopTransactionId())) + '_' + std::to_string(tables_.size());
  scratch = pg::guarded([&] {
    TupleDesc columns = CreateTemplateTupleDesc(1);
    TupleDescInitEntry(columns, 1, "gives_it_a_toast_table", BYTEAOID, -1, 0);
    const Oid created = heap_create_with_catalog(name.c_str(), schema, tablespace, InvalidOid, InvalidOid, InvalidOid,
                                                 BOOTSTRAP_SUPERUSERID, method, columns, NIL, RELKIND_RELATION,
                                                 RELPERSISTENCE_PERMANENT, false, false, ONCOMMIT_NOOP, 0, false, true,
                                                 true, InvalidOid, nullptr);
    CommandCounterIncrement();
    NewRelationCreateToastTable(created, 0);
    CommandCounterIncrement();
    return created;
  });
  return tables_.emplace_back(scratch);
}

uint64 ScratchFiles::log_rows_of(Oid table) {
  const pg::OpenRelation open(table, ShareRowExclusiveLock);
  if (open->rd_rel->relkind != RELKIND_RELATION) return 0;
  const pg::OwnWork unobserved;
  const pg::Scratch memory;
  const pg::FreshSnapshot snapshot;
  Tuplestorestate* spool = PG(tuplestore_begin_heap(false, false, kSpoolKilobytes));
  const uint64 count = spool_rows(open, spool);
  if (count > 0) {
    claim_class_row(table);
    write_as(open, pg::OpenRelation(scratch_table_for(open.get()), AccessExclusiveLock), spool);
  }
  PG(tuplestore_end(spool));
  return count;
}

void ScratchFiles::drop() {
  const pg::OwnWork unobserved;
  const pg::FreshSnapshot snapshot;
  by_tablespace_and_method_.clear();
  for (Oid scratch : std::exchange(tables_, {})) {
    const ObjectAddress address = pg::relation_address(scratch);
    PG(performDeletion(&address, DROP_RESTRICT, PERFORM_DELETION_INTERNAL));
  }
}

}  // namespace ddlrepl::rows
