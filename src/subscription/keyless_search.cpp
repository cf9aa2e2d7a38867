#include <list>

#include "subscription/keyless_search.hpp"

#include "pg/applied_rows.hpp"
#include "pg/relations.hpp"
#include "pg/session.hpp"
#include "rows/storage.hpp"
#include "subscription/table_traits.hpp"

extern "C" {
#include "access/amapi.h"
#include "access/relscan.h"
#include "access/tableam.h"
#include "storage/bufmgr.h"
}

namespace ddlrepl::subscription {
namespace {

struct BypassedIndex {
  Relation index;
  IndexAmRoutine* plain;
  IndexAmRoutine bypassing;
  bool only_for_nulls;
  BlockNumber block = 0;  // where its search has come to
  OffsetNumber offset = InvalidOffsetNumber;
};

// It lasts from the beginning of a row until the worker writes it.
struct Search {
  core::Strings own_columns;
  std::vector<Relation> tables;
  std::list<BypassedIndex> indexes;
};

Search& search() {
  static auto* current = new Search;  // never destroyed: a worker may exit in the middle of a row
  return *current;
}

// These are plain server code. The worker fetches the row that it has found once more, when it locks it.
void hide_own_columns(TupleTableSlot* row) {
  if (!pg::is_in_workers_own_code()) return;
  slot_getallattrs(row);
  for (int i = 0; i < row->tts_tupleDescriptor->natts; i++)
    for (const std::string& name : search().own_columns)
      row->tts_isnull[i] |= name == NameStr(TupleDescAttr(row->tts_tupleDescriptor, i)->attname);
}

bool scan_next(TableScanDesc scan, ScanDirection direction, TupleTableSlot* row) {
  if (!GetHeapamTableAmRoutine()->scan_getnextslot(scan, direction, row)) return false;
  hide_own_columns(row);
  return true;
}

bool fetch_by_index(IndexFetchTableData* scan, ItemPointer place, Snapshot snapshot, TupleTableSlot* row,
                    bool* has_more, bool* is_dead) {
  if (!GetHeapamTableAmRoutine()->index_fetch_tuple(scan, place, snapshot, row, has_more, is_dead)) return false;
  hide_own_columns(row);
  return true;
}

BypassedIndex& bypass_of(IndexScanDesc scan) {
  return *std::ranges::find(search().indexes, scan->indexRelation, &BypassedIndex::index);
}

void start_index_search(IndexScanDesc scan, ScanKey keys, int key_count, ScanKey order, int order_count) {
  BypassedIndex& bypass = bypass_of(scan);
  bypass.block = 0;
  bypass.offset = InvalidOffsetNumber;
  bypass.plain->amrescan(scan, keys, key_count, order, order_count);
}

// Every place in the table is a candidate. The worker compares the whole row of each.
bool next_candidate(IndexScanDesc scan, ScanDirection direction) {
  BypassedIndex& bypass = bypass_of(scan);
  if (!pg::is_in_workers_own_code() || (bypass.only_for_nulls && (scan->keyData[0].sk_flags & SK_SEARCHNULL) == 0))
    return bypass.plain->amgettuple(scan, direction);
  if (++bypass.offset > MaxHeapTuplesPerPage) {
    bypass.block++;
    bypass.offset = FirstOffsetNumber;
  }
  ItemPointerSet(&scan->xs_heaptid, bypass.block, bypass.offset);
  return bypass.offset > FirstOffsetNumber || bypass.block < RelationGetNumberOfBlocks(scan->heapRelation);
}

void end_search() {
  for (Relation table : search().tables) table->rd_tableam = GetHeapamTableAmRoutine();
  for (const BypassedIndex& bypass : search().indexes) bypass.index->rd_indam = bypass.plain;
  search() = {};
}

// What the worker reads after it has written, as for an exclusion constraint, has to be as it is.
template <auto Method, class Result, class... Arguments>
Result write_after_search(Arguments... arguments) {
  end_search();
  return (GetHeapamTableAmRoutine()->*Method)(arguments...);
}

// The server puts the plain access method back whenever it rebuilds a table's entry in its cache.
void replace_access_method(Oid = InvalidOid) {
  static const TableAmRoutine kHiding = [] {
    TableAmRoutine methods = *GetHeapamTableAmRoutine();
    methods.scan_getnextslot = scan_next;
    methods.index_fetch_tuple = fetch_by_index;
    methods.tuple_insert = write_after_search<&TableAmRoutine::tuple_insert>;
    methods.tuple_update = write_after_search<&TableAmRoutine::tuple_update>;
    return methods;
  }();
  for (Relation table : search().tables) table->rd_tableam = &kHiding;
}

void take_table(Oid table) {
  Relation open = pg::pin_for_row(table);
  if (open == nullptr) return;
  if (open->rd_tableam != GetHeapamTableAmRoutine())
    pg::fail({.sqlstate = ERRCODE_FEATURE_NOT_SUPPORTED,
              .text = "cannot find every row of table " + pg::quoted(pg::name_of(table).text()) + ", which has no key",
              .hint = "Give the table a primary key, or the access method heap."});
  search().tables.push_back(open);
}

void take_index(Oid index, bool only_for_nulls) {
  Relation open = pg::pin_for_row(index);
  if (open == nullptr || open->rd_indam->amgettuple == nullptr) return;
  BypassedIndex& bypass =
      search().indexes.emplace_back(BypassedIndex{open, open->rd_indam, *open->rd_indam, only_for_nulls});
  bypass.bypassing.amrescan = start_index_search;
  bypass.bypassing.amgettuple = next_candidate;
  open->rd_indam = &bypass.bypassing;
}

void begin_search(Oid table) {
  const auto traits = traits_for_rows(table);
  if (traits == nullptr || traits->searched_types.empty()) return;
  const std::optional<core::Strings> unsent = pg::columns_without_values();
  if (!unsent) return;
  const core::Strings& own = search().own_columns = *unsent;
  const auto misses_rows = [&](const SearchedIndex& index) {
    return !index.is_valid || index.has_generated_column || core::overlap(index.columns, own);
  };
  const auto is_unsafe = [&](const SearchedIndex& index) { return misses_rows(index) || index.hashes_nulls_of > 0; };
  if (own.empty() && std::ranges::none_of(traits->searched_indexes, is_unsafe)) return;
  pg::on_catalog_change(replace_access_method);
  const pg::Scratch scratch;
  for (Oid member : rows::storing_tables(table))
    if (has_rows_without_key(member)) take_table(member);
  for (const SearchedIndex& index : traits->searched_indexes)
    if (is_unsafe(index)) take_index(index.index, !misses_rows(index));
  replace_access_method();
}

}  // namespace

void mend_keyless_searches() { pg::listen_to_rows({.begin = begin_search, .end = end_search}); }

}  // namespace ddlrepl::subscription
