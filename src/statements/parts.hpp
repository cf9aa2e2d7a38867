// Pieces of SQL from which several families write the part of a statement that lies in one publication's scope.
#pragma once

#include "statements/operations.hpp"

namespace ddlrepl::statements {

bool is_for(const catalog::Subject& subject, const catalog::Publication& publication);

std::string role_sql(const RoleSpec* role);
std::string roles_sql(const List* roles);

// The words for an object's type in DROP and ALTER.
std::string keywords(const core::Object& object);

// Statements that drop what a cascade reached in the publication's scope.
core::Strings cascade_part(const catalog::Publication& publication, const Subjects& dropped);

// Makes `effects` list the objects that are dropped. `with_tables` keeps the publications' present lists of tables too.
void watch_drops(const catalog::Publications& publications, bool with_tables, catalog::Effects& effects);

}  // namespace ddlrepl::statements
