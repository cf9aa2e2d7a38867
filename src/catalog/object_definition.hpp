// Objects other than tables as SQL, with every name qualified.
#pragma once

#include "core/names.hpp"
#include "pg/error.hpp"

namespace ddlrepl::catalog {

// The first statement creates the object. The others give it its owner, its privileges and the like. There are none
// for a kind that cannot be written, such as an operator or an aggregate.
core::Strings define_object(const ObjectAddress& object);

// The statements that give a schema its default privileges.
core::Strings define_default_privileges(Oid schema);

}  // namespace ddlrepl::catalog
