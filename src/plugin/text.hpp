// The database's text as JSON strings.
#pragma once

#include "pg/error.hpp"

namespace ddlrepl::plugin {

// The SQL functions take a plugin's output to be in the database's encoding, and the replication protocol passes it
// on unconverted. In a database that is not UTF-8, only ASCII is right for both, so all else is escaped there.
void append_string(std::string& out, std::string_view text);

// Appends ,"key":"text"
void append_member(std::string& out, std::string_view key, std::string_view text);

}  // namespace ddlrepl::plugin
