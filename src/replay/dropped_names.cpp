#include "replay/dropped_names.hpp"

#include "pg/columns.hpp"
#include "pg/sql.hpp"
#include "rows/storage.hpp"
#include "subscription/following.hpp"
#include "subscription/rare_columns.hpp"

namespace ddlrepl::replay {
namespace {

// Without a key, the worker compares all columns.
std::vector<FormData_pg_attribute> naming_key_columns(const pg::OpenRelation& table) {
  const Bitmapset* key = PG(RelationGetIndexAttrBitmap(table.get(), INDEX_ATTR_BITMAP_IDENTITY_KEY));
  if (key == nullptr) key = PG(RelationGetIndexAttrBitmap(table.get(), INDEX_ATTR_BITMAP_PRIMARY_KEY));
  std::vector<FormData_pg_attribute> columns = pg::columns_of(table);
  std::erase_if(columns, [&](const FormData_pg_attribute& column) {
    return !subscription::holds(column, subscription::RareType::object_name) ||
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
  for (Oid table :
       subscription::tables_that_hold(subscription::my_subscription().oid, subscription::RareType::object_name)) {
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
