// Tables and views as SQL, written from the model with every name qualified.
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

// It picks among a table's constraints, indexes and sequences. For a column, it stands for what a bare one lacks.
using Selection = std::function<bool(const ObjectAddress&)>;

// A table that does not exist has no statements. A materialized view is left empty.
TableDefinition define_table(Oid table, const Selection& is_left_out = nullptr);

// The statements that add what was left out to the table, and so to its descendants.
core::Strings define_additions(Oid table, const Selection& is_added);

// A bare column, as it stands after ADD COLUMN.
std::string define_bare_column(Oid table, AttrNumber column);

// A sequence that no column owns.
std::string define_sequence(Oid sequence);

std::string expression_as_sql(const std::string& tree, Oid table);

std::vector<Oid> parents_of(Oid table);

// The columns of a table or the definition of an index, as an event holds them. Empty for a sequence.
std::string shape_of(Oid relation);

}  // namespace ddlrepl::catalog
