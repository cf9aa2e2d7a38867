// Puts RowRules in force for each row that an apply worker stores, for a table's initial copy, and for clone's COPY.
#pragma once

#include "pg/hooks.hpp"

namespace ddlrepl::babelfish {

void watch_arriving_rows();  // when the library is loaded

// Whether this is a COPY FROM under ddlrepl.copy_as_tsql, which `copy_under_rules` then runs.
bool is_copy_as_tsql(const Node* statement);
void copy_under_rules(const pg::Utility& utility);

}  // namespace ddlrepl::babelfish
