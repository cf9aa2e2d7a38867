// What a subscription and a follower say when a table that enters the scope is here already, and has missed DDL.
#pragma once

#include "core/names.hpp"
#include "core/outcome_text.hpp"

namespace ddlrepl::core {

OutcomeReport report_lacking_part(const std::string& table, const std::string& part);
OutcomeReport report_lost_part(const std::string& table, const std::string& part);

// The SQL of a part, such as an index, in a form that stays the same when its table is renamed.
std::string without_table_name(const std::string& part, const std::string& table);

}  // namespace ddlrepl::core
