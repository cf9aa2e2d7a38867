// A column whose values a publication does not send is bare on its subscribers: it holds nulls, and so has no NOT NULL,
// default, identity or sequence. The constraints and unique indexes on it are withheld from them.
#pragma once

#include "catalog/publications.hpp"

namespace ddlrepl::catalog {

// A column is bare in all the tables that inherit it from each other, and so is a generated column that reads it.
core::Strings bare_columns(const Publication& publication, Oid table);

// For a column, whether it is bare.
bool is_withheld(const Publication& publication, const ObjectAddress& object);

// Leaves out publications whose subscribers are sure to have all of the table: its columns, constraints and indexes.
std::vector<const Publication*> possible_withholders(Oid table, const Publications& publications);

// The table's bare columns, and what is withheld for their sake, also in tables that refer to it. They are in an order
// in which they can be dropped.
std::vector<ObjectAddress> withheld_of(const Publication& publication, Oid table);

// The statements that take one of those off a subscriber, if it is there.
core::Strings removal_of(const ObjectAddress& withheld);

// The table, its ancestors and all their descendants. Parents come first.
std::vector<Oid> family_of(Oid table);

}  // namespace ddlrepl::catalog
