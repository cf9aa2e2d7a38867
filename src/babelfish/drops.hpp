// T-SQL's DROP, where not all that it names is the subscribers' concern.
#pragma once

#include "core/event.hpp"
#include "pg/error.hpp"

namespace ddlrepl::babelfish {

// A table variable outlives a rollback, which its temporary schema may not. So its schema does not show what it is.
bool drops_table_variable(const Node* tree);

// If this is a TDS client's DROP, returns it for only these of its objects. It has to
// be T-SQL, because Babelfish would otherwise keep their extended properties and permissions.
std::optional<std::vector<core::Command>> part_of_drop(const core::Event& event, const Node* tree,
                                                       const std::vector<core::Object>& objects);

}  // namespace ddlrepl::babelfish
