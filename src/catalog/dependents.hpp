// What is affected by a change to a type or a function, although the server does not lock it.
#pragma once

#include "pg/error.hpp"

namespace ddlrepl::catalog {

struct Dependents {
  std::set<Oid> types;
  std::set<Oid> functions;
  std::set<Oid> tables;
  std::set<Oid> generating_tables;  // those of `tables` in which a generated column calls one of the functions
};

// The type itself, the types that contain it, and the tables that have a column of one of them.
Dependents holders_of_type(Oid type);

// The functions themselves, those that may call them, and the tables whose generated columns, checks, indexes or
// partition keys call one of them. A subscriber evaluates those again for each row that arrives.
Dependents evaluators_of_functions(const std::set<Oid>& functions);

// In any schema.
std::set<Oid> functions_named(const std::string& name);

// The tables and materialized views of a schema.
std::set<Oid> tables_in_schema(Oid schema);

}  // namespace ddlrepl::catalog
