#include "replay/dropped_names.hpp"

#include "pg/catalog_rows.hpp"
#include "pg/columns.hpp"
#include "pg/sql.hpp"
#include "rows/storage.hpp"
#include "subscription/following.hpp"

namespace ddlrepl::replay {
namespace {

// The relations that are not known to be without a column of such a type. Without a list, all are.
std::optional<std::set<Oid>>& suspects() {
  static auto* tables = new std::optional<std::set<Oid>>;  // never destroyed: invalidations arrive until the end
  return *tables;
}

void suspect(Oid relation) {
  constexpr std::size_t kMostNoted = 100000;  // Other sessions' temporary tables come here too, without end.
  if (OidIsValid(relation) && suspects() && suspects()->size() < kMostNoted)
    suspects()->insert(relation);
  else
    suspects().reset();
}

bool can_name_an_object(const FormData_pg_attribute& column) {
  return column.attgenerated == '\0' &&
         std::ranges::any_of(pg::types_within({column.atttypid}), [](const pg::TypeUse& use) {
           return use.type != ACLITEMOID && pg::names_an_object(use.type);
         });
}

bool has_naming_column(Oid table) {
  return table >= FirstNormalObjectId && PG(get_rel_relkind(table)) == RELKIND_RELATION &&
         std::ranges::any_of(pg::column_rows(table), [](const pg::CatalogRow& row) {
           return can_name_an_object(*row.form<Form_pg_attribute>());
         });
}

std::set<Oid> tables_with_naming_columns() {
  pg::on_catalog_change(suspect);
  const std::optional<std::set<Oid>> listed = std::exchange(suspects(), std::set<Oid>());
  std::set<Oid> tables = listed.value_or(std::set<Oid>());
  if (!listed)
    for (const pg::CatalogRow& row : pg::catalog_rows(RelationRelationId, {}))
      tables.insert(row.form<Form_pg_class>()->oid);
  std::erase_if(tables, std::not_fn(has_naming_column));
  for (Oid table : tables) suspect(table);
  return tables;
}

// Without a key, the worker compares all columns.
std::vector<FormData_pg_attribute> naming_key_columns(const pg::OpenRelation& table) {
  const Bitmapset* key = PG(RelationGetIndexAttrBitmap(table.get(), INDEX_ATTR_BITMAP_IDENTITY_KEY));
  if (key == nullptr) key = PG(RelationGetIndexAttrBitmap(table.get(), INDEX_ATTR_BITMAP_PRIMARY_KEY));
  std::vector<FormData_pg_attribute> columns = pg::columns_of(table);
  std::erase_if(columns, [&](const FormData_pg_attribute& column) {
    return !can_name_an_object(column) ||
           (key != nullptr && !PG(bms_is_member(column.attnum - FirstLowInvalidHeapAttributeNumber, key)));
  });
  return columns;
}

// The value may be an array or a row.
bool shows_any(const std::string& value, const std::set<Oid>& objects) {
  for (const char* rest = value.c_str(); (rest = strpbrk(rest, "123456789")) != nullptr;) {
    char* end = nullptr;
    if (objects.contains(strtoul(rest, &end, 10))) return true;
    rest = end;
  }
  return false;
}

// Empty if there is none.
std::string key_column_that_names(const std::set<Oid>& objects, Oid oid) {
  const pg::OpenRelation table(oid, AccessShareLock);
  const std::vector<FormData_pg_attribute> columns = naming_key_columns(table);
  std::string found;
  if (columns.empty()) return found;
  rows::for_each_row(table, [&](TupleTableSlot* row) {
    PG(slot_getallattrs(row));
    for (const FormData_pg_attribute& column : columns)
      if (const int i = column.attnum - 1;
          !row->tts_isnull[i] && shows_any(pg::text_of(row->tts_values[i], column.atttypid), objects))
        found = NameStr(column.attname);
    return found.empty();
  });
  return found;
}

}  // namespace

void require_no_key_names(const std::set<Oid>& dropped, const core::Event& event) {
  if (dropped.empty() || !event.command_tag.starts_with("DROP")) return;
  PG(CommandCounterIncrement());
  const auto is_followed = [](Oid table) {
    return subscription::following(subscription::my_subscription().oid, table).active();
  };
  for (Oid table : tables_with_naming_columns()) {
    if (std::ranges::none_of(pg::with_ancestors(table), is_followed)) continue;
    if (const std::string column = key_column_that_names(dropped, table); !column.empty())
      pg::fail({.sqlstate = ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST,
                .text = "column " + pg::quoted(column) + " of table " + pg::quoted(pg::name_of(table).text()) +
                        " names an object that is being dropped",
                .hint = "Call ddlrepl.approve(" + std::to_string(event.id) +
                        "), and then ddlrepl.resync for that table on the publisher.  To avoid this, delete such rows "
                        "before the object, or give the table a key without that column.",
                .detail = "Each node would be left with an OID of its own, so later changes would not find the row."});
  }
}

}  // namespace ddlrepl::replay
