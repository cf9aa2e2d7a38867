// What the body of a function in SQL or PL/pgSQL mentions. The server records none of it for a body in a string.
#pragma once

#include "pg/error.hpp"

namespace ddlrepl::catalog {

struct FunctionBody {
  Oid function;
  std::set<std::string> words{};      // keywords and names, without those in comments and strings
  std::set<std::string> calls{};      // the names that stand before a parenthesis
  std::set<std::string> constants{};  // strings, without their quotes
  std::set<std::string> zones{};      // the time zones that it converts to; one that is no constant has no name
  std::set<Oid> relations{};          // those of users that it reads
};

// The body of a user's function, and that of each user's function which it may call, at any depth.
std::vector<FunctionBody> bodies_reached_by(Oid function);

}  // namespace ddlrepl::catalog
