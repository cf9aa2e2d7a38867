#include "pg/catalog_rows.hpp"

extern "C" {
#include "catalog/pg_attrdef.h"
}

namespace ddlrepl::pg {

Field CatalogRow::field(int column) const {
  bool null = false;
  const Datum value = PG(heap_getattr(row_, column, columns_, &null));
  return null ? Field() : value;
}

std::vector<CatalogRow> catalog_rows(Oid catalog, Oid index, AttrNumber column, Oid value) {
  return catalog_rows(catalog, index, {{column, F_OIDEQ, ObjectIdGetDatum(value)}});
}

std::vector<CatalogRow> catalog_rows(Oid catalog, Oid index, const std::vector<Key>& keys) {
  const OpenRelation relation(catalog, AccessShareLock);
  Scan scan(relation, index, keys, nullptr);
  TupleDesc columns = nullptr;
  std::vector<CatalogRow> rows;
  while (HeapTuple row = scan.next()) {
    if (columns == nullptr) columns = PG(CreateTupleDescCopy(RelationGetDescr(relation.get())));
    rows.emplace_back(PG(heap_copytuple(row)), columns);
  }
  return rows;
}

std::vector<CatalogRow> column_rows(Oid table) {
  auto rows = catalog_rows(AttributeRelationId, AttributeRelidNumIndexId, Anum_pg_attribute_attrelid, table);
  std::erase_if(rows, [](const CatalogRow& row) {
    return row.form<Form_pg_attribute>()->attnum < 0 || row.form<Form_pg_attribute>()->attisdropped;
  });
  return rows;
}

Field default_of(Oid table, AttrNumber column) {
  const auto rows = catalog_rows(AttrDefaultRelationId, AttrDefaultIndexId,
                                 {{Anum_pg_attrdef_adrelid, F_OIDEQ, ObjectIdGetDatum(table)},
                                  {Anum_pg_attrdef_adnum, F_INT2EQ, Int16GetDatum(column)}});
  return rows.empty() ? Field() : rows.front().field(Anum_pg_attrdef_adbin);
}

}  // namespace ddlrepl::pg
