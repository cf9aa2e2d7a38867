// Finding names in SQL text without parsing it. Both searches may find too much, and their callers allow for that.
#pragma once

#include "core/names.hpp"
#include "core/sql_text.hpp"

namespace ddlrepl::core {

// A word of a statement that may be the name of an object.
struct Mention {
  enum class Use {
    plain,      // a relation, a type, a schema, or no object at all
    call,       // It stands before a parenthesis, so it may also be a function.
    literal,    // It is inside a string, as in nextval('s').
    collation,  // It follows COLLATE.
    operator_,
  };
  std::string schema;  // empty if it is not qualified
  std::string name;
  Use use = Use::plain;

  auto operator<=>(const Mention&) const = default;
};

// Each mention once. `tokens` are those of `text`.
std::vector<Mention> mentions_in(std::string_view text, const Tokens& tokens);

enum class Call { none, bare, qualified };

// How a function's body, in any language, seems to call `function`. A qualified call counts before a bare one.
Call find_call(std::string_view body, const QualifiedName& function);

}  // namespace ddlrepl::core
