// T-SQL text. The server's scanner does not know its brackets and its names.
#pragma once

#include "core/sql_text.hpp"

namespace ddlrepl::core::tsql {

// Without comments. The word of a bare name is that name in lower case; of a string, "'"; of a quoted name, empty.
Tokens scan(std::string_view text, bool quoted_identifier = true);

std::string identifier(std::string_view name);
std::string literal(std::string_view text);

// A statement about a login, with `password` in the place of its first string and stars in the place of the others.
std::string with_password(const std::string& text, std::string_view password, bool quoted_identifier);

// Whether the text is ALTER DATABASE ... MODIFY NAME.
bool renames_database(std::string_view text);

// Babelfish's batch parser turns DROP INDEX i ON s.t into DROP INDEX i ON t SCHEMA s. This turns it back.
std::string drop_index_as_written(const std::string& text);

}  // namespace ddlrepl::core::tsql
