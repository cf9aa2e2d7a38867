#include <sstream>

#include "subscription/unfindable_rows.hpp"

#include "pg/catalog_rows.hpp"
#include "pg/compat.hpp"
#include "pg/session.hpp"
#include "rows/storage.hpp"
#include "subscription/loaders.hpp"
#include "subscription/publisher.hpp"
#include "subscription/records.hpp"
#include "subscription/table_traits.hpp"

namespace ddlrepl::subscription {
namespace {

constexpr int kBetweenLooksMs = 5000;

pg::Message misleading_index(const SearchedIndex& index) {
  return {
      .sqlstate = ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
      .text = "cannot find every row of table " + pg::quoted(pg::name_of(index.table).text()) +
              " unless ddlrepl is preloaded",
      .hint = "Add ddlrepl to shared_preload_libraries on this subscriber, and restart it.",
      .detail = "The table has no key, so the worker may search index " + pg::quoted(pg::name_of(index.index).text()) +
                (index.has_generated_column ? ", which has a generated column." : ", which has no entry for a null.")};
}

bool has_null(Oid table, AttrNumber column) {
  bool found = false;
  rows::for_each_row(pg::OpenRelation(table, AccessShareLock), [&](TupleTableSlot* row) {
    found = PG(slot_attisnull(row, column));
    return !found;
  });
  return found;
}

bool has_invalid_index(Oid table) { return !std::ranges::all_of(searched_indexes_of(table), &SearchedIndex::is_valid); }

int64 count_stored_columns(Oid table) {
  return std::ranges::count_if(pg::column_rows(table), [](const pg::CatalogRow& row) {
    return row.form<Form_pg_attribute>()->attgenerated == '\0';
  });
}

// The publisher is ahead of the stream. So columns are counted, since they may have been renamed, and one that has
// been dropped counts for as long as the slot may not have sent that.
Oid first_that_may_miss_changes(const Subscription& subscription) {
  std::map<std::string, Oid> keyless;
  for (const auto& [table, state] : followed_tables(subscription.oid))
    if (state.active() && pg::is_table(table) && has_rows_without_key(table))
      keyless[pg::name_of(table).text()] = table;
  if (keyless.empty()) return InvalidOid;
  for (const auto& [name, table] : keyless)
    if (has_invalid_index(table)) return table;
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

Oid recent_table_that_may_miss_changes(Oid subscription) {
  const RecordFile file(subscription, "-keyless");
  TimestampTz looked_at = 0;
  Oid table = InvalidOid;
  std::istringstream(file.bytes()) >> looked_at >> table;
  if (!TimestampDifferenceExceeds(looked_at, GetCurrentTimestamp(), kBetweenLooksMs)) return table;
  try {
    pg::in_subtransaction([&] { table = first_that_may_miss_changes(*PG(GetSubscription(subscription, false))); });
  } catch (const pg::Error& error) {
    if (error.data().sqlerrcode != ERRCODE_CONNECTION_FAILURE) throw;
  }
  file.write(std::to_string(GetCurrentTimestamp()) + ' ' + std::to_string(table));
  return table;
}

}  // namespace

void refuse_unfindable_row(Oid table, TupleTableSlot* row) {
  const auto traits = all_workers_have_library() ? nullptr : traits_for_rows(table);
  if (traits == nullptr) return;
  for (const SearchedIndex& index : traits->searched_indexes)
    if (index.hashes_nulls_of > 0 && PG(slot_attisnull(row, index.hashes_nulls_of))) pg::fail(misleading_index(index));
}

std::optional<pg::Message> find_unfindable_rows(const std::vector<Oid>& tables) {
  if (all_workers_have_library()) return std::nullopt;
  for (Oid table : tables)
    for (const SearchedIndex& index : searched_indexes_of(table))
      if (index.has_generated_column || (index.hashes_nulls_of > 0 && has_null(index.table, index.hashes_nulls_of)))
        return misleading_index(index);
  return std::nullopt;
}

bool needs_finished_indexes(Oid table) {
  return pg::compat::kMajor >= kFirstThatSearchesIndexes && !all_workers_have_library() && has_rows_without_key(table);
}

std::optional<core::Failure> find_table_that_may_miss_changes(Oid subscription) {
  const Oid table = all_workers_have_library() ? InvalidOid : recent_table_that_may_miss_changes(subscription);
  if (!pg::is_table(table)) return std::nullopt;
  return core::Failure{
      .error = "table " + pg::quoted(pg::name_of(table).text()) +
               " may miss updates and deletes, because it has no key, and " +
               (has_invalid_index(table) ? "an index that is not valid" : "more columns than the publisher's"),
      .hint =
          "Add ddlrepl to shared_preload_libraries on this subscriber, or give the table a key.  "
          "Then compare its rows with ddlrepl diff --data."};
}

}  // namespace ddlrepl::subscription
