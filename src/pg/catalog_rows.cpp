#include "pg/catalog_rows.hpp"

#include "pg/session.hpp"
#include "pg/sql.hpp"

namespace ddlrepl::pg {
namespace {

void with_open_catalog(Oid oid, const std::function<void(const OpenRelation&)>& read) {
  read(OpenRelation(oid, AccessShareLock));
  PG(UnlockRelationOid(oid, AccessShareLock));
}

// The index whose leading columns cover most of the keys.
Oid best_index(const Catalog& catalog, const ColumnValues& keys, std::vector<Key>& covered) {
  Oid best = InvalidOid;
  for (const auto& [index, columns] : catalog.indexes) {
    std::vector<Key> leading;
    for (AttrNumber column : columns) {
      const auto key = std::ranges::find(keys, column, &ColumnValues::value_type::first);
      if (key == keys.end()) break;
      const Oid type = catalog.type_of(column);
      const RegProcedure equals = type == INT2OID ? F_INT2EQ : type == INT4OID ? F_INT4EQ : F_OIDEQ;
      leading.push_back({column, equals, ObjectIdGetDatum(key->second)});
    }
    if (leading.size() <= covered.size()) continue;
    best = index;
    covered = std::move(leading);
  }
  return best;
}

}  // namespace

const Catalog& Catalog::of(Oid oid) {
  static std::map<Oid, Catalog> known;
  if (const auto found = known.find(oid); found != known.end()) return found->second;
  Catalog catalog{oid, nullptr};
  with_open_catalog(oid, [&](const OpenRelation& relation) {
    const TupleDesc columns = RelationGetDescr(relation.get());
    catalog.columns = [&] {
      const Swap<MemoryContext> lasting(CurrentMemoryContext, TopMemoryContext);
      return PG(CreateTupleDescCopy(columns));
    }();
    for (int i = 0; i < columns->natts; i++) catalog.numbers[NameStr(TupleDescAttr(columns, i)->attname)] = i + 1;
    for (Oid index : oids(PG(RelationGetIndexList(relation.get())))) {
      const auto* form = cached<Form_pg_index>(INDEXRELID, index);
      catalog.indexes[index].assign(form->indkey.values, form->indkey.values + form->indnkeyatts);
    }
  });
  return known.emplace(oid, std::move(catalog)).first->second;
}

const Catalog& Catalog::named(const std::string& name) {
  static std::unordered_map<std::string, const Catalog*> known;
  const Catalog*& catalog = known[name];
  if (catalog == nullptr) catalog = &of(PG(get_relname_relid(name.c_str(), PG_CATALOG_NAMESPACE)));
  return *catalog;
}

std::string CatalogRow::text(AttrNumber column) const {
  const Field value = field(column);
  return value ? text_of(*value) : "";
}

std::optional<CatalogRow> cached_row(int cache, Datum key, Datum second_key) {
  HeapTuple row = PG(SearchSysCacheCopy2(cache, key, second_key));
  return row == nullptr ? std::optional<CatalogRow>() : CatalogRow(row, Catalog::of(row->t_tableOid));
}

std::vector<CatalogRow> catalog_rows(Oid oid, const ColumnValues& keys) {
  const Catalog& catalog = Catalog::of(oid);
  std::vector<Key> covered;
  const Oid index = best_index(catalog, keys, covered);
  std::vector<CatalogRow> rows;
  with_open_catalog(oid, [&](const OpenRelation& relation) {
    Scan scan(relation, index, covered, nullptr);
    while (HeapTuple row = scan.next()) {
      const auto holds = [&](const auto& key) {
        return DatumGetObjectId(relation.field(row, key.first).value_or(0)) == key.second;
      };
      if (covered.size() == keys.size() || std::ranges::all_of(keys, holds))
        rows.emplace_back(PG(heap_copytuple(row)), catalog);
    }
  });
  return rows;
}

std::optional<CatalogRow> row_of(const ObjectAddress& object) {
  const bool is_column = object.classId == RelationRelationId && object.objectSubId != 0;
  const int cache = is_objectclass_supported(object.classId) ? PG(get_object_catcache_oid(object.classId)) : -1;
  if (cache < 0) {
    const auto rows = catalog_rows(object.classId, {{Catalog::of(object.classId).numbers.at("oid"), object.objectId}});
    return rows.empty() ? std::optional<CatalogRow>() : rows.front();
  }
  HeapTuple row = is_column ? PG(SearchSysCacheCopyAttNum(object.objectId, object.objectSubId))
                            : PG(SearchSysCacheCopy1(cache, ObjectIdGetDatum(object.objectId)));
  if (row == nullptr) return std::nullopt;
  return CatalogRow(row, Catalog::of(is_column ? AttributeRelationId : object.classId));
}

std::vector<CatalogRow> column_rows(Oid table) {
  const Catalog& catalog = Catalog::of(AttributeRelationId);
  std::vector<CatalogRow> rows;
  with_open_catalog(AttributeRelationId, [&](const OpenRelation& relation) {
    ScanKeyData keys[2];
    SysScanDesc scan = guarded([&] {
      ScanKeyInit(&keys[0], Anum_pg_attribute_attrelid, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(table));
      ScanKeyInit(&keys[1], Anum_pg_attribute_attnum, BTGreaterStrategyNumber, F_INT2GT, Int16GetDatum(0));
      return systable_beginscan(relation.get(), AttributeRelidNumIndexId, true, nullptr, 2, keys);
    });
    while (HeapTuple row = PG(systable_getnext(scan)))
      if (!form<Form_pg_attribute>(row)->attisdropped) rows.emplace_back(PG(heap_copytuple(row)), catalog);
    PG(systable_endscan(scan));
  });
  std::ranges::sort(rows, {}, [](const CatalogRow& row) { return row.form<Form_pg_attribute>()->attnum; });
  return rows;
}

}  // namespace ddlrepl::pg
