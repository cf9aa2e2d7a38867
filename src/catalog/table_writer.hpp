// What the parts of a table's definition share: its rows in the catalogs, and the statements written so far.
//
// A publication gains tables one statement at a time, so the catalogs are read directly. A query that did the same
// would take fifty times as long as that statement.
#pragma once

#include "pg/catalog_rows.hpp"
#include "pg/session.hpp"

extern "C" {
#include "catalog/pg_constraint.h"
#include "catalog/pg_index.h"
}

namespace ddlrepl::catalog {

class TableWriter {
 public:
  explicit TableWriter(Oid table);

  bool exists() const { return !rows_.empty(); }  // If it does not, call only statements().
  Oid oid() const { return oid_; }
  const pg::CatalogRow& row() const { return rows_.front(); }
  const FormData_pg_class& table() const { return *row().form<Form_pg_class>(); }
  const std::string& name() const { return name_; }

  std::vector<pg::CatalogRow> columns() const;  // without system columns and dropped ones
  std::vector<pg::CatalogRow> constraints() const;
  std::vector<pg::CatalogRow> indexes() const;
  std::string expression(Datum stored) const;

  // Statements are put in order of rank, and then of their text. An empty one is left out.
  void add(int rank, std::string statement);
  void alter(int rank, const std::string& change) { add(rank, "ALTER TABLE " + name_ + ' ' + change); }
  void add_constraint(int rank, const FormData_pg_constraint& constraint);
  core::Strings statements();

 private:
  pg::OwnSettings settings_;
  pg::FreshSnapshot snapshot_;
  pg::Scratch scratch_;
  Oid oid_;
  std::vector<pg::CatalogRow> rows_;
  std::string name_;
  std::vector<std::pair<int, std::string>> statements_;
};

// The text that a function such as pg_get_indexdef gives for an object, or an empty one if the object is gone.
std::string server_text(PGFunction function, Oid object);

std::string relation_text(Oid relation);  // qualified and quoted
std::string column_text(const pg::CatalogRow& column);

}  // namespace ddlrepl::catalog
