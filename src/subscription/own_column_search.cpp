#include <sstream>

#include "subscription/own_column_search.hpp"

#include "pg/applied_rows.hpp"
#include "pg/catalog_rows.hpp"
#include "pg/session.hpp"
#include "rows/storage.hpp"
#include "subscription/loaders.hpp"
#include "subscription/publisher.hpp"
#include "subscription/records.hpp"
#include "subscription/table_traits.hpp"

extern "C" {
#include "access/tableam.h"
}

namespace ddlrepl::subscription {
namespace {

constexpr int kBetweenLooksMs = 5000;

// It lasts from the beginning of a row until the worker writes it.
struct Search {
  core::Strings own_columns;
  std::vector<Relation> tables;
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

void end_search() {
  for (Relation table : search().tables) table->rd_tableam = GetHeapamTableAmRoutine();
  search().tables.clear();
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

void begin_search(Oid table) {
  const auto traits = traits_for_rows(table);
  if (traits == nullptr || traits->searched_types.empty()) return;
  search().own_columns = pg::columns_without_values();
  if (search().own_columns.empty()) return;
  pg::on_catalog_change(replace_access_method);
  const pg::Scratch scratch;
  for (Oid member : rows::storing_tables(table)) {
    Relation open = pg::pin_for_row(member);
    if (open == nullptr) continue;
    if (open->rd_tableam != GetHeapamTableAmRoutine())
      pg::fail({.sqlstate = ERRCODE_FEATURE_NOT_SUPPORTED,
                .text = "cannot search table " + pg::quoted(pg::name_of(member).text()) + " without its own columns",
                .hint = "Give the table a primary key, or the access method heap."});
    search().tables.push_back(open);
  }
  replace_access_method();
}

int64 count_stored_columns(Oid table) {
  return std::ranges::count_if(pg::column_rows(table), [](const pg::CatalogRow& row) {
    return row.form<Form_pg_attribute>()->attgenerated == '\0';
  });
}

// The publisher is ahead of the stream. So columns are counted, since they may have been renamed, and one that has
// been dropped counts for as long as the slot may not have sent that.
Oid first_with_own_columns(const Subscription& subscription) {
  std::map<std::string, Oid> keyless;
  for (const auto& [table, state] : followed_tables(subscription.oid))
    if (state.active() && pg::is_table(table) && has_rows_without_key(table))
      keyless[pg::name_of(table).text()] = table;
  if (keyless.empty()) return InvalidOid;
  core::Strings names;
  for (const std::string& name : publications_of(subscription)) names.push_back(pg::literal(name));
  for (const core::Strings& row :
       Publisher(subscription)
           .query("SELECT nspname::text, relname::text, count(*)::text FROM pg_class c JOIN pg_namespace n ON n.oid = "
                  "relnamespace "
                  "JOIN pg_attribute a ON attrelid = c.oid JOIN pg_replication_slots ON slot_name = " +
                      pg::literal(pg::str(subscription.slotname)) +
                      " WHERE relreplident = 'f' AND attnum > 0 AND attgenerated = '' AND (NOT attisdropped OR "
                      "age(a.xmin) <= age(catalog_xmin)) "
                      "AND EXISTS (SELECT FROM pg_publication WHERE (pubupdate OR pubdelete) AND pubname IN (" +
                      core::join(names, ", ") + ")) GROUP BY 1, 2",
                  3))
    if (const auto found = keyless.find(core::QualifiedName{row[0], row[1]}.text());
        found != keyless.end() && count_stored_columns(found->second) > std::stoll(row[2]))
      return found->second;
  return InvalidOid;
}

Oid recently_with_own_columns(Oid subscription) {
  const RecordFile file(subscription, "-own-columns");
  TimestampTz looked_at = 0;
  Oid table = InvalidOid;
  std::istringstream(file.bytes()) >> looked_at >> table;
  if (!TimestampDifferenceExceeds(looked_at, GetCurrentTimestamp(), kBetweenLooksMs)) return table;
  try {
    pg::in_subtransaction([&] { table = first_with_own_columns(*PG(GetSubscription(subscription, false))); });
  } catch (const pg::Error& error) {
    if (error.data().sqlerrcode != ERRCODE_CONNECTION_FAILURE) throw;
  }
  file.write(std::to_string(GetCurrentTimestamp()) + ' ' + std::to_string(table));
  return table;
}

}  // namespace

void search_without_own_columns() { pg::listen_to_rows({.begin = begin_search, .end = end_search}); }

std::optional<core::Failure> find_table_that_may_miss_changes(Oid subscription) {
  const Oid table = all_workers_have_library() ? InvalidOid : recently_with_own_columns(subscription);
  if (!pg::is_table(table)) return std::nullopt;
  return core::Failure{
      .error = "table " + pg::quoted(pg::name_of(table).text()) +
               " may miss updates and deletes, because it has no key and more columns than the publisher's",
      .hint =
          "Add ddlrepl to shared_preload_libraries on this subscriber, or give the table a key.  "
          "Then compare its rows with ddlrepl diff --data."};
}

}  // namespace ddlrepl::subscription
