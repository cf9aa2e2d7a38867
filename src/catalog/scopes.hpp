// The scopes of all publications at once.
#pragma once

#include "catalog/publications.hpp"

namespace ddlrepl::catalog {

// Those that capture and have the place in scope. This is faster than asking each of them.
std::vector<const Publication*> capturers_of(const Place& place, const Publications& publications);

}  // namespace ddlrepl::catalog
