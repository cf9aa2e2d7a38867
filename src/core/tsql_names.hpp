// Finding names in T-SQL text without parsing it. Like the searches in sql_names.hpp, these may find too much.
#pragma once

#include "core/sql_names.hpp"

namespace ddlrepl::core::tsql {

// A name as it is written, without brackets or quotes. The parts that are left out are empty.
struct WrittenName {
  std::string database;
  std::string schema;
  std::string name;
  Mention::Use use = Mention::Use::plain;

  auto operator<=>(const WrittenName&) const = default;
};

// Each name once.
std::vector<WrittenName> names_in(std::string_view text, bool quoted_identifier);

// Like core::find_call, for a body that may name the function's schema without the prefix of its database.
Call find_call(std::string_view body, const QualifiedName& physical);

}  // namespace ddlrepl::core::tsql
