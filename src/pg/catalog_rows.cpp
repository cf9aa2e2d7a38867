#include "pg/catalog_rows.hpp"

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

}  // namespace ddlrepl::pg
