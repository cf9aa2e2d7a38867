// What only the publisher's ddlrepl knows of a partial scope. For a whole database, each list is empty.
#pragma once

#include "cli/scope.hpp"
#include "core/schema.hpp"

namespace ddlrepl::cli {

struct CatalogObject {
  std::uint32_t catalog;
  std::uint32_t oid;
  core::ObjectName name;
  std::string removal{};  // of one that is withheld: the SQL that takes it off a subscriber
};

// The types, functions and the like that are in scope because something there needs them.
std::vector<CatalogObject> needed_objects(Connection& publisher, const PublicationScope& scope);

// The columns whose values are not sent, and the constraints, indexes and sequences that subscribers lack for their
// sake.
std::vector<CatalogObject> withheld_objects(Connection& publisher, const PublicationScope& scope);

// The tables in scope whose rows none of the publications carries.
Strings tables_without_rows(Connection& publisher, const PublicationScope& scope);

}  // namespace ddlrepl::cli
