// Tables as SQL, written from the catalogs with every name qualified.
#pragma once

#include "core/event.hpp"
#include "pg/error.hpp"

namespace ddlrepl::catalog {

// CREATE TABLE, and what LIKE ... INCLUDING ALL would copy besides.
core::Strings define_table(Oid table);

// What ties it to other objects: foreign keys, triggers, rules, policies, grants and owner.
core::Strings define_surroundings(Oid table);

// Only the foreign keys among those.
core::Strings define_foreign_keys(Oid table);

std::vector<Oid> parents_of(Oid table);

// INHERIT or ATTACH PARTITION, for each parent.
core::Strings define_parents(Oid table);

}  // namespace ddlrepl::catalog
