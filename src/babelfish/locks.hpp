// What a T-SQL statement relies on and changes, where that differs from the statement of SQL that it comes to.
#pragma once

#include "statements/locks.hpp"

namespace ddlrepl::babelfish {

std::vector<core::Mention> mentions(Node* tree, const std::string& text, ParamListInfo parameters);

void add_locks(Node* tree, statements::Locks& locks);

}  // namespace ddlrepl::babelfish
