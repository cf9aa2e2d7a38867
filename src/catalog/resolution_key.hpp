// How an event lists the objects that a statement has found.
#pragma once

#include "catalog/objects.hpp"

namespace ddlrepl::catalog {

// An extension stands for its members, which differ between versions.
std::string resolution_key(const ObjectAddress& object);

// The same for many objects, in their order. It reads the members of all extensions once.
core::Strings resolution_keys(const std::vector<ObjectAddress>& objects);

}  // namespace ddlrepl::catalog
