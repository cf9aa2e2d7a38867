// Reads objects from this server's catalogs into the model of a schema. It runs for every statement, so it reads the
// rows directly: a query would take fifty times as long.
#pragma once

#include "core/object_kinds.hpp"
#include "pg/catalog_rows.hpp"
#include "pg/session.hpp"

namespace ddlrepl::catalog {

std::string without_pg_catalog(const std::string& name);

// Null for what the model has no kind for.
const core::ObjectKind* kind_of(const pg::CatalogRow& row);

struct NamedObject : core::SchemaObject {
  core::ObjectName name;
};

// While this lives, names are printed alike on every node. For the outcome, so are constants. A definition has them as
// the session prints them, because it is replayed under the session's settings.
class Reader {
 public:
  explicit Reader(core::Use use);

  // Printing SQL needs catalogs that are in order, so it is not done while a statement is running.
  core::Properties properties(const pg::CatalogRow& row, bool with_sql);

  // With its name and its grants. It has no properties if it does not exist.
  NamedObject object(const ObjectAddress& address);

  // Changes the settings by which SQL is printed. That takes time, so for the outcome it waits until there is some.
  void prepare_to_print();

 private:
  core::Use use_;
  pg::PlainSql settings_;
  pg::Swap<bool> plain_names_;
  std::optional<pg::OwnSettings> own_settings_;
  bool is_prepared_ = false;
};

}  // namespace ddlrepl::catalog
