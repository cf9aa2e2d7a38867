// What a T-SQL statement relies on and changes, where that differs from the statement of SQL that it comes to.
#pragma once

#include "statements/locks.hpp"

namespace ddlrepl::babelfish {

std::vector<core::Mention> mentions(Node* tree, const std::string& text, ParamListInfo parameters);

void add_locks(Node* tree, statements::Locks& locks);

// Babelfish counts a table's IDENTITY and ROWVERSION columns before it has the table's lock, so two sessions can add
// one each. A subscriber would reject the second. Call this after an ALTER TABLE, with what it has created.
void refuse_second_special_column(const std::vector<ObjectAddress>& created);

}  // namespace ddlrepl::babelfish
