// Describes an object's owner, definition and dependencies, in words that do not vary between nodes or major versions.
#pragma once

#include "core/outcome.hpp"
#include "pg/relations.hpp"
#include "pg/session.hpp"

namespace ddlrepl::catalog {

// While this lives, names and values are printed alike on every node.
class Describer {
 public:
  Describer();

  // Printing an expression needs catalogs that are in order, so it is not done while a statement is running.
  core::Properties object(const ObjectAddress& object, bool with_expressions);

  // Empty for a column that is not there.
  core::Properties column(Oid table, AttrNumber number, bool with_default);

 private:
  void add_relation(Oid oid, bool with_expressions, core::Properties& properties);
  void add_index(Oid oid, bool with_expressions, core::Properties& properties);
  void add_constraint(Oid oid, bool with_expressions, core::Properties& properties);
  void add_type(Oid oid, bool with_expressions, core::Properties& properties);

  // `stored` is a pg_node_tree, if there is one.
  std::string expression(pg::Field stored, Oid table);

  pg::PlainSql settings_;
  pg::Swap<bool> plain_names_;
  bool prints_constants_alike_ = false;
};

}  // namespace ddlrepl::catalog
