// What the objects of a partial scope need from outside it: types, functions, sequences, collations and extensions.
#pragma once

#include "catalog/publications.hpp"

namespace ddlrepl::capture {

using Objects = std::vector<ObjectAddress>;

// Collects objects that subscribers lack, each after those that it needs. Tables whose rows are sent are not among
// them, nor are tables and views outside the scope.
class Needs {
 public:
  using Test = std::function<bool(const catalog::Place&)>;

  Needs(const catalog::Publication& publication, Test subscribers_have)
      : publication_(publication), subscribers_have_(std::move(subscribers_have)) {}

  void add(const ObjectAddress& object);
  void add_uses_of(const ObjectAddress& object);        // only its own, which is enough for one that is new or altered
  void add_uses_of_parts(const ObjectAddress& object);  // also those of its constraints, indexes and the like

  Objects take() { return std::exchange(found_, {}); }

 private:
  void add_functions_called_by(Oid function);

  const catalog::Publication& publication_;
  Test subscribers_have_;
  std::set<std::pair<Oid, Oid>> seen_;
  Objects found_;
};

Objects objects_in_schema(Oid schema);

// The publication's schemas, and its tables with parents before their partitions.
std::vector<Oid> schemas_of(const catalog::Publication& publication);
std::vector<Oid> tables_of(const catalog::Publication& publication);

// All that the scope needs from outside itself at present.
Objects needed_by_scope(const catalog::Publication& publication);

}  // namespace ddlrepl::capture
