// The table ddlrepl.rules, and the functions that fill it.
#pragma once

#include "core/rules.hpp"
#include "pg/error.hpp"

namespace ddlrepl::replay {

// A worker serves one subscription, so it remembers the rules until they change. The result lasts until the next call.
std::span<const core::Rule> rules_for(const std::string& subscription);

// Whether rows that arrive later could be misread, or go astray, without the statement.
bool reshapes_followed_table(const core::Event& event);

// The event's statement, if it is in PostgreSQL's dialect and this server can parse it. Otherwise null.
Node* parse_statement(const core::Event& event);

[[noreturn]] void stop_for_rule(const core::Event& event, const core::Verdict& verdict);

}  // namespace ddlrepl::replay
