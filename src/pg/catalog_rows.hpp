// Copies of the rows of system catalogs. They are read as the server reads them for itself, and leave no lock behind.
#pragma once

#include <unordered_map>

#include "pg/relations.hpp"

namespace ddlrepl::pg {

// What never changes about a catalog.
struct Catalog {
  Oid oid;
  TupleDesc columns;
  std::unordered_map<std::string, AttrNumber> numbers{};  // of the columns
  std::map<Oid, std::vector<AttrNumber>> indexes{};       // with their columns

  static const Catalog& of(Oid oid);
  static const Catalog& named(const std::string& name);
  Oid type_of(AttrNumber column) const { return TupleDescAttr(columns, column - 1)->atttypid; }
};

class CatalogRow {
 public:
  CatalogRow(HeapTuple row, const Catalog& catalog) : row_(row), catalog_(&catalog) {}

  template <class Form>
  Form form() const {
    return pg::form<Form>(row_);
  }

  const Catalog& catalog() const { return *catalog_; }
  Field field(AttrNumber column) const { return field_of(row_, catalog_->columns, column); }
  Field field(const std::string& column) const { return field(catalog_->numbers.at(column)); }
  std::string text(AttrNumber column) const;  // of a column that is stored like text; empty for a null

 private:
  HeapTuple row_;
  const Catalog* catalog_;
};

// Each value is an OID, a number that is not negative, or a boolean.
using ColumnValues = std::vector<std::pair<AttrNumber, Oid>>;

std::vector<CatalogRow> catalog_rows(Oid catalog, const ColumnValues& keys);

// The row in one of the system caches, if there is one.
std::optional<CatalogRow> cached_row(int cache, Datum key, Datum second_key = 0);

// The row of an object or a column, if it exists.
std::optional<CatalogRow> row_of(const ObjectAddress& object);

// The rows in pg_attribute of a table's columns in their order, without those that are dropped.
std::vector<CatalogRow> column_rows(Oid table);

}  // namespace ddlrepl::pg
