#include "subscription/own_columns.hpp"

#include "catalog/keys.hpp"
#include "dialect/dialect.hpp"
#include "pg/columns.hpp"
#include "pg/sql.hpp"
#include "rows/text_form.hpp"
#include "store/extension.hpp"
#include "subscription/arriving.hpp"
#include "subscription/following.hpp"
#include "subscription/window.hpp"

extern "C" {
#include "utils/datum.h"
#include "utils/fmgrprotos.h"
}

namespace ddlrepl::subscription {
namespace {

using Column = FormData_pg_attribute;

// Pairs of byte strings in an unlogged table, which keeps memory flat and is gone before the transaction ends. A
// temporary table would not do, since it prevents PREPARE TRANSACTION.
class Store {
 public:
  // All tables of a window share one.
  static std::shared_ptr<Store> of_window() {
    static std::weak_ptr<Store> current;
    if (auto store = current.lock()) return store;
    const std::string name = "kept_" + std::to_string(PG(GetTopTransactionId()));
    const std::string qualified = pg::qualified({store::kSchema, name});
    run("CREATE UNLOGGED TABLE " + qualified + " (key bytea, value bytea) USING heap");
    run("CREATE INDEX " + name + "_key ON " + qualified + " (key)");
    auto store = std::make_shared<Store>(pg::find_relation({store::kSchema, name}),
                                         pg::find_relation({store::kSchema, name + "_key"}));
    when_window_closes([store, qualified] { run("DROP TABLE " + qualified); });
    current = store;
    return store;
  }

  Store(Oid table, Oid index) : table_(table), index_(index) {}

  void add(const std::string& key, const std::string& value) const {
    pg::OpenRelation(table_, RowExclusiveLock).insert({digest_of(key), to_bytea(value)});
  }

  std::optional<std::string> find(const std::string& key, bool remove) const {
    const pg::OpenRelation table(table_, RowExclusiveLock);
    pg::Scan scan(table, index_, {{1, F_BYTEAEQ, digest_of(key)}});
    HeapTuple row = scan.next();
    if (row == nullptr) return std::nullopt;
    const Datum stored = table.field(row, 2).value();
    const bytea* value = PG(DatumGetByteaPP(stored));
    std::string bytes(VARDATA_ANY(value), VARSIZE_ANY_EXHDR(value));
    if (remove) PG(simple_heap_delete(table.get(), &row->t_self));
    return bytes;
  }

 private:
  static void run(const std::string& sql) {
    const pg::Role owner(store::extension_owner());
    pg::query(sql);
    PG(CommandCounterIncrement());
  }
  static Datum to_bytea(const std::string& bytes) {
    return PointerGetDatum(PG(cstring_to_text_with_len(bytes.data(), static_cast<int>(bytes.size()))));
  }
  static Datum digest_of(const std::string& key) {
    const Datum bytes = to_bytea(key);
    return PG(DirectFunctionCall1(sha256_bytea, bytes));
  }

  Oid table_;
  Oid index_;
};

// The columns whose values the publisher sends to this subscription.
core::Strings sent_columns(const core::TableChange& change) {
  core::Strings sent;
  for (const std::string& publication : publications_of(my_subscription())) {
    if (!core::contains(change.covered_by, publication)) continue;
    const auto list = change.column_lists.find(publication);
    core::add_all(sent, list == change.column_lists.end() ? change.columns : list->second);
  }
  return sent;
}

struct SortedColumns {
  std::vector<Column> own;
  core::Strings unchanged;  // They are sent, with the values that they have here.
  bool any_converted = false;
};

SortedColumns sort_columns(const core::TableChange& change, Oid table) {
  const core::Strings sent = sent_columns(change);
  SortedColumns sorted;
  for (const Column& column : pg::columns_of(pg::OpenRelation(table, AccessExclusiveLock))) {
    const std::string name = NameStr(column.attname);
    if (column.attgenerated != '\0' || dialect::current().is_made_by_each_node(column.atttypid)) continue;
    if (core::contains(change.changed_columns, name))
      sorted.any_converted |= core::contains(sent, name);
    else if (core::contains(sent, name))
      sorted.unchanged.push_back(name);
    else
      sorted.own.push_back(column);
  }
  return sorted;
}

// The columns of a unique key that has no others than the candidates.
std::optional<core::Strings> unique_key(Oid table, const core::Strings& candidates) {
  for (const catalog::UniqueKey& key : catalog::unique_keys(table))
    if (std::ranges::all_of(key.columns, [&](const std::string& name) { return core::contains(candidates, name); }))
      return key.columns;
  return std::nullopt;
}

// The own values of one table's rows.
//
// Without a unique key, several rows may have the same key. The first one's values are stored under the key itself, and
// serve any number of rows. Other values are stored beside them, and serve one row each.
class KeptValues {
 public:
  KeptValues(Oid table, std::vector<Column> own, core::Strings key, bool is_unique)
      : table_(table), own_(std::move(own)), key_(std::move(key)), is_unique_(is_unique) {}

  // Returns false if rows with the same key have different values.
  bool save() {
    const pg::OpenRelation table(table_, AccessExclusiveLock);
    rows::ColumnWriter writer(table, key_);
    rows::for_each_row(table, [&](TupleTableSlot* row) {
      const std::string key = key_of(row, writer);
      const std::string values = values_of(row);
      const auto first = is_unique_ ? std::nullopt : store_->find(key, false);
      if (first == values) return true;
      has_others_ |= first.has_value();
      store_->add(first ? key + kOther : key, values);
      return true;
    });
    return !has_others_;
  }

  HeapTuple restore(HeapTuple row, TupleTableSlot* slot) const {
    rows::ColumnWriter writer(pg::OpenRelation(table_, NoLock), key_);
    const std::string key = key_of(slot, writer);
    std::optional<std::string> saved = has_others_ ? store_->find(key + kOther, true) : std::nullopt;
    if (!saved) saved = store_->find(key, false);
    if (!saved) return row;
    char* next = saved->data();
    for (const Column& before : own_) {
      bool null = false;
      Datum value = PG(datumRestore(&next, &null));
      int number = before.attnum;
      // The statement may have been overridden by one that drops or converts the column.
      const Column* now = TupleDescAttr(slot->tts_tupleDescriptor, number - 1);
      if (!now->attisdropped && now->atttypid == before.atttypid)
        row = PG(heap_modify_tuple_by_cols(row, slot->tts_tupleDescriptor, 1, &number, &value, &null));
    }
    return row;
  }

 private:
  static constexpr char kOther = '+';

  std::string key_of(TupleTableSlot* row, rows::ColumnWriter& writer) const {
    std::string key = std::to_string(table_) + ':';
    writer.append(key, row);
    return key;
  }

  std::string values_of(TupleTableSlot* row) const {
    std::string bytes;
    for (const Column& column : own_) {
      const bool null = row->tts_isnull[column.attnum - 1];
      Datum value = row->tts_values[column.attnum - 1];
      if (!null && column.attlen == -1) value = PointerGetDatum(PG(PG_DETOAST_DATUM(value)));
      const std::size_t start = bytes.size();
      bytes.resize(start + PG(datumEstimateSpace(value, null, column.attbyval, column.attlen)));
      char* next = bytes.data() + start;
      PG(datumSerialize(value, null, column.attbyval, column.attlen, &next));
    }
    return bytes;
  }

  Oid table_;
  std::vector<Column> own_;
  core::Strings key_;
  bool is_unique_;
  bool has_others_ = false;
  std::shared_ptr<Store> store_ = Store::of_window();
};

}  // namespace

core::Strings lasting_key(const core::TableChange& change, Oid table) {
  const core::Strings unchanged = sort_columns(change, table).unchanged;
  return unique_key(table, unchanged).value_or(unchanged);
}

void keep_own_columns(const core::TableChange& change, Oid table) {
  if (change.columns.empty() || !rows::has_rows(table)) return;  // Version 1.0 does not list the columns.
  const auto [own, unchanged, any_converted] = sort_columns(change, table);
  if (own.empty()) return;
  const std::optional<core::Strings> key = unique_key(table, unchanged);
  const auto kept = std::make_shared<KeptValues>(table, own, key.value_or(unchanged), key.has_value());
  // Rows that are equal in all that the publisher sends may exchange their own values, and nobody could tell.
  if (!kept->save() && any_converted)
    pg::fail({.sqlstate = ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
              .text = "cannot keep the values of column " + pg::quoted(NameStr(own.front().attname)) + " of table " +
                      pg::quoted(pg::name_of(table).text()) + ", which only this subscriber has",
              .hint = "Save the values, and then drop the column or set it to the same value in all rows.",
              .detail = "The publisher sends the rows again with new values, and the columns that it has left alone do "
                        "not tell the rows apart."});
  handle_arriving_rows(table, [kept](HeapTuple row, TupleTableSlot* slot) { return kept->restore(row, slot); });
}

}  // namespace ddlrepl::subscription
