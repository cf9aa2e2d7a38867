// The part of a statement that lies in one publication's scope, written out as SQL.
#pragma once

#include "capture/subjects.hpp"

namespace ddlrepl::capture {

// Whether the statement works on a list of objects, or on all that a role owns.
bool is_divisible(const Node* tree);

// `named` has an entry for each object in the statement's list.
core::Strings part_for(Node* tree, const pg::Publication& publication, const std::vector<Subject>& named,
                       const Effects& effects);

std::vector<Subject> granted_to(const List* roles, const pg::Publications& publications);

}  // namespace ddlrepl::capture
