// Defining ddlrepl's settings, which each session does if the library is not preloaded.
#pragma once

#include <type_traits>

#include "pg/server.hpp"

namespace ddlrepl::pg::compat {

// Before PostgreSQL 16, the server sorts all its settings for each new one, unless they are in order already. So a
// setting is defined under a name that comes last, and then gets its real name and its place.
const char* provisional_name(const char* name);
void rename_setting(const char* provisional, const char* name);

// Calls `define`, which is DefineCustomBoolVariable or one of its kin.
template <class... Arguments>
void define_setting(void (*define)(const char*, Arguments...), const char* name,
                    std::type_identity_t<Arguments>... arguments) {
  const char* provisional = provisional_name(name);
  define(provisional, arguments...);
  if (provisional != name) rename_setting(provisional, name);
}

}  // namespace ddlrepl::pg::compat
