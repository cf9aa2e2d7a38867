#include "catalog/keys.hpp"

#include <span>
#include <tuple>

#include "pg/catalog_rows.hpp"
#include "pg/columns.hpp"
#include "pg/compat_rows.hpp"

extern "C" {
#include "access/nbtree.h"
#include "catalog/pg_partitioned_table.h"
#include "optimizer/optimizer.h"
#include "utils/typcache.h"
}

namespace ddlrepl::catalog {
namespace {

std::optional<UniqueKey> as_key(const pg::OpenRelation& table, Oid oid) {
  const auto row = pg::cached_row(INDEXRELID, oid);
  const auto* index = row ? row->form<Form_pg_index>() : nullptr;
  if (index == nullptr || !index->indisunique || !index->indimmediate || !index->indisvalid || index->indisexclusion ||
      row->field(Anum_pg_index_indpred))
    return std::nullopt;
  UniqueKey key{.index = oid, .is_primary = index->indisprimary, .is_inherited = PG(get_rel_relispartition(oid))};
  for (int i = 0; i < index->indnkeyatts; i++) {
    if (index->indkey.values[i] <= 0) return std::nullopt;
    const auto* column = TupleDescAttr(RelationGetDescr(table.get()), index->indkey.values[i] - 1);
    if (column->attgenerated != '\0' || !pg::compat::is_never_null(*column)) return std::nullopt;
    key.columns.emplace_back(NameStr(column->attname));
  }
  return key;
}

// The server asks the same of a B-tree operator class before it merges equal entries.
bool is_loose(const pg::TypeUse& use) {
  if (use.is_container || PG(type_is_enum(use.type))) return false;
  if (use.type == NUMERICOID || use.type == BPCHAROID) {
    if (use.modifier < 0) return true;
    if (use.type == NUMERICOID) return false;  // A fixed scale leaves one way to write each number.
  }
  if (OidIsValid(use.collation) && !PG(get_collation_isdeterministic(use.collation))) return true;
  const TypeCacheEntry* type = PG(lookup_type_cache(use.type, TYPECACHE_BTREE_OPFAMILY));
  return OidIsValid(type->btree_opf) && !OidIsValid(PG(get_opfamily_proc(type->btree_opf, type->btree_opintype,
                                                                         type->btree_opintype, BTEQUALIMAGE_PROC)));
}

}  // namespace

std::vector<UniqueKey> unique_keys(Oid table) {
  const pg::OpenRelation open(table, pg::lock_to_look_at(table));
  std::vector<UniqueKey> keys;
  for (Oid index : pg::oids(PG(RelationGetIndexList(open.get()))))
    if (auto key = as_key(open, index)) keys.push_back(std::move(*key));
  std::ranges::stable_sort(keys, {}, [](const UniqueKey& key) {
    return std::tuple(!key.is_primary, !key.is_inherited, key.columns.size(), key.columns);
  });
  return keys;
}

core::Strings columns_of_key(const FormData_pg_index& index) {
  core::Strings names;
  for (const int16 column : std::span(index.indkey.values, index.indnkeyatts))
    names.emplace_back(PG(get_attname(index.indrelid, column, false)));
  return names;
}

core::Strings partition_key_columns(Oid partitioned_table) {
  const pg::CatalogRow row = pg::cached_row(PARTRELID, ObjectIdGetDatum(partitioned_table)).value();
  Bitmapset* read = nullptr;
  if (const std::string expressions = row.text(Anum_pg_partitioned_table_partexprs); !expressions.empty())
    PG(pull_varattnos(static_cast<Node*>(stringToNode(expressions.c_str())), 1, &read));
  const auto* key = row.form<Form_pg_partitioned_table>();
  for (const int16 column : std::span(key->partattrs.values, key->partnatts))
    if (column != InvalidAttrNumber) read = PG(bms_add_member(read, column - FirstLowInvalidHeapAttributeNumber));
  core::Strings names;
  for (const pg::CatalogRow& row_of_column : pg::column_rows(partitioned_table))
    if (const auto* column = row_of_column.form<Form_pg_attribute>();
        PG(bms_is_member(column->attnum - FirstLowInvalidHeapAttributeNumber, read)) ||
        PG(bms_is_member(InvalidAttrNumber - FirstLowInvalidHeapAttributeNumber, read)))  // the whole row
      names.emplace_back(NameStr(column->attname));
  return names;
}

std::string column_without_equality(Oid table) {
  for (const auto& column : pg::columns_of(pg::OpenRelation(table, pg::lock_to_look_at(table))))
    if (!OidIsValid(PG(lookup_type_cache(column.atttypid, TYPECACHE_EQ_OPR))->eq_opr)) return NameStr(column.attname);
  return "";
}

bool has_loose_equality(const FormData_pg_attribute& column) {
  return std::ranges::any_of(pg::types_within({column.atttypid, column.atttypmod, column.attcollation}), is_loose);
}

bool has_generated_column(const FormData_pg_index& index) {
  const int16* columns = index.indkey.values;
  return std::any_of(columns, columns + index.indnkeyatts,
                     [&](int16 column) { return column > 0 && PG(get_attgenerated(index.indrelid, column)) != '\0'; });
}

}  // namespace ddlrepl::catalog
