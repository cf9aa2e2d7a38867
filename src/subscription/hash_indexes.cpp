#include "subscription/hash_indexes.hpp"

#include "pg/applied_rows.hpp"
#include "pg/relations.hpp"
#include "rows/storage.hpp"
#include "subscription/loaders.hpp"
#include "subscription/table_traits.hpp"

extern "C" {
#include "access/hash.h"
#include "storage/bufmgr.h"
}

namespace ddlrepl::subscription {
namespace {

// Where the search for a null has come to. A worker searches for one row at a time.
BlockNumber block = 0;
OffsetNumber offset = InvalidOffsetNumber;

// These two are plain server code.
void start_search(IndexScanDesc scan, ScanKey keys, int key_count, ScanKey order, int order_count) {
  block = 0;
  offset = InvalidOffsetNumber;
  hashrescan(scan, keys, key_count, order, order_count);
}

// For a null, every place in the table is a candidate. The worker compares the whole row of each.
bool next_candidate(IndexScanDesc scan, ScanDirection direction) {
  if ((scan->keyData[0].sk_flags & SK_SEARCHNULL) == 0) return hashgettuple(scan, direction);
  if (++offset > MaxHeapTuplesPerPage) {
    block++;
    offset = FirstOffsetNumber;
  }
  ItemPointerSet(&scan->xs_heaptid, block, offset);
  return offset > FirstOffsetNumber || block < RelationGetNumberOfBlocks(scan->heapRelation);
}

void replace_searches(Oid table) {
  const auto traits = traits_for_rows(table);
  if (traits == nullptr) return;
  for (const HashedColumn& column : traits->hashed_columns) {
    pg::pin_for_row(column.table);  // A table is locked before its index.
    if (Relation index = pg::pin_for_row(column.index)) {
      index->rd_indam->amrescan = start_search;
      index->rd_indam->amgettuple = next_candidate;
    }
  }
}

pg::Message hidden_row(const HashedColumn& column) {
  return {.sqlstate = ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
          .text = "cannot find every row of table " + pg::quoted(pg::name_of(column.table).text()) +
                  " unless ddlrepl is preloaded",
          .hint = "Add ddlrepl to shared_preload_libraries on this subscriber, and restart it.",
          .detail = "The table has no key, and the worker would search for a null in hash index " +
                    pg::quoted(pg::name_of(column.index).text()) + '.'};
}

bool has_null(const HashedColumn& column) {
  bool found = false;
  rows::for_each_row(pg::OpenRelation(column.table, AccessShareLock), [&](TupleTableSlot* row) {
    found = PG(slot_attisnull(row, column.number));
    return !found;
  });
  return found;
}

}  // namespace

void find_rows_beside_hash_indexes() {
  pg::listen_to_rows({.begin = replace_searches, .end = [] {}});
}

void refuse_row_that_hash_index_hides(Oid table, TupleTableSlot* row) {
  const auto traits = all_workers_have_library() ? nullptr : traits_for_rows(table);
  if (traits == nullptr) return;
  for (const HashedColumn& column : traits->hashed_columns)
    if (PG(slot_attisnull(row, column.number))) pg::fail(hidden_row(column));
}

std::optional<pg::Message> find_row_that_hash_index_hides(const std::vector<Oid>& tables) {
  if (all_workers_have_library()) return std::nullopt;
  for (Oid table : tables)
    for (const HashedColumn& column : hashed_columns_of(table))
      if (has_null(column)) return hidden_row(column);
  return std::nullopt;
}

}  // namespace ddlrepl::subscription
