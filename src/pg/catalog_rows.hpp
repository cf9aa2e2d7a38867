// Copies of the rows that a system catalog has about one object.
#pragma once

#include "pg/relations.hpp"

namespace ddlrepl::pg {

class CatalogRow {
 public:
  CatalogRow(HeapTuple row, TupleDesc columns) : row_(row), columns_(columns) {}

  template <class Form>
  Form form() const {
    return pg::form<Form>(row_);
  }

  Field field(int column) const;  // counted from 1

 private:
  HeapTuple row_;
  TupleDesc columns_;
};

// The rows in which `column`, the first one of `index`, holds this OID. They come in the order of that index.
std::vector<CatalogRow> catalog_rows(Oid catalog, Oid index, AttrNumber column, Oid value);

std::vector<CatalogRow> catalog_rows(Oid catalog, Oid index, const std::vector<Key>& keys);

// The rows in pg_attribute of a table's columns, without those that are dropped. The table is not locked.
std::vector<CatalogRow> column_rows(Oid table);

// A column's default or generating expression, as pg_attrdef stores it.
Field default_of(Oid table, AttrNumber column);

}  // namespace ddlrepl::pg
