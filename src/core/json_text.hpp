// JSON as text, written straight into a buffer.
#pragma once

#include <string>

#include "core/json.hpp"

namespace ddlrepl::core {

// Appends text that is known to be UTF-8, as a JSON string.
void append_json_string(std::string& out, std::string_view text);

// The same in ASCII alone, for any bytes: what is not UTF-8 becomes U+FFFD.
void append_ascii_json_string(std::string& out, std::string_view text);

struct JsonStyle {
  void (*append_string)(std::string& out, std::string_view text);
  const char* space = "";  // after each comma and colon
};

void append_json(std::string& out, const Json& tree, const JsonStyle& style);

}  // namespace ddlrepl::core
