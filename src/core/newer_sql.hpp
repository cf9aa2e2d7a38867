// What in a statement an older major version of PostgreSQL does not know.
#pragma once

#include <set>

#include "core/names.hpp"
#include "core/sql_text.hpp"

namespace ddlrepl::core {

struct OlderServer {
  int major = 0;
  // The names in pg_catalog that it lacks. A function is written with its number of arguments, as "uuidv7/0".
  std::set<std::string> lacks{};
};

// The functions, other names and phrases of the text that the server lacks.
Strings unknown_to(const OlderServer& server, const std::string& text, const Tokens& tokens);

}  // namespace ddlrepl::core
