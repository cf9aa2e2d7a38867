// Tables as SQL, written from the model with every name qualified.
#pragma once

#include "core/names.hpp"
#include "pg/error.hpp"

namespace ddlrepl::catalog {

struct TableDefinition {
  core::Strings table;    // CREATE TABLE, and what LIKE ... INCLUDING ALL would copy besides
  core::Strings parents;  // INHERIT or ATTACH PARTITION, for each parent
  core::Strings foreign_keys;
  core::Strings surroundings;  // what else ties it to other objects: triggers, rules, policies, grants and owner
};

// A table that does not exist has no statements.
TableDefinition define_table(Oid table);

std::vector<Oid> parents_of(Oid table);

// The columns of a table or the definition of an index, as an event holds them. Empty for a sequence.
std::string shape_of(Oid relation);

}  // namespace ddlrepl::catalog
