// The database's text as JSON.
#pragma once

#include "core/json_fields.hpp"
#include "core/json_text.hpp"
#include "pg/error.hpp"

namespace ddlrepl::plugin {

// The SQL functions take a plugin's output to be in the database's encoding, and the replication protocol passes it
// on unconverted. In a database that is not UTF-8, only ASCII is right for both, so all else is escaped there.
void append_string(std::string& out, std::string_view text);

// Appends ,"key":value
template <class T>
void append_member(std::string& out, std::string_view key, const T& value) {
  out.append(",\"").append(key).append("\":");
  core::append_json(out, core::json::write(value), {.append_string = append_string});
}

}  // namespace ddlrepl::plugin
