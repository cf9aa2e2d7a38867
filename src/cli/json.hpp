// The output of --json.
#pragma once

#include "core/json_text.hpp"

namespace ddlrepl::cli {

// Adds a member whose value is a string to the object that is open at the end of `out`.
inline void append_json_member(std::string& out, const char* name, const std::string& value) {
  out.append(out.back() == '{' ? "\"" : ", \"").append(name).append("\": ");
  core::append_ascii_json_string(out, value);
}

}  // namespace ddlrepl::cli
