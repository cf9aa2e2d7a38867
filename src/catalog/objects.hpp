// Database objects: where they belong, and what both sides call them.
#pragma once

#include "core/event.hpp"
#include "pg/relations.hpp"

extern "C" {
#include "catalog/pg_depend.h"
}

namespace ddlrepl::catalog {

struct Place {
  Oid schema = InvalidOid;  // none for an object of the whole database
  Oid table = InvalidOid;   // the relation that the object is or belongs to
  ObjectAddress whole{};    // the object itself, or the type that it is a part of
};

// Nothing for an object that is gone, or that the server keeps for itself (TOAST tables, row and array types,
// foreign-key triggers).
std::optional<Place> place_of(const ObjectAddress& object);

// For the object access hook: adds a new object to the list, but no TOAST relation, and takes out a table's types.
// place_of would pass over them too, at the price of an index scan for each.
void add_created(std::vector<ObjectAddress>& created, const ObjectAddress& object);

// Likewise: whether the new object is the relation into which a table is about to be rewritten.
bool starts_rewrite(const ObjectAddress& object);

// Temporary, or ddlrepl's own.
bool is_local(const Place& place);

core::Object describe(const ObjectAddress& object, const Place& place, core::Action action);

// The rows of pg_depend in which an object or one of its columns depends on another, and those in which it is depended
// on.
std::vector<FormData_pg_depend> edges_from(const ObjectAddress& object);
std::vector<FormData_pg_depend> edges_to(Oid catalog, Oid object);

// Takes a column default as the object access hook gives it: by table and column.
std::vector<ObjectAddress> dependencies_of(ObjectAddress object);

ObjectAddress column_of_default(Oid column_default);
Oid schema_of(const ObjectAddress& object);

}  // namespace ddlrepl::catalog
