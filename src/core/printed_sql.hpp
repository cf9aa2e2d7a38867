// Compares definitions as the server prints them, allowing for the ways in which it prints one thing differently.
#pragma once

#include <string_view>

namespace ddlrepl::core {

// A definition that has been through pg_dump has array casts moved inside the array, and more column labels.
bool same_sql(std::string_view a, std::string_view b);

// The same between a server before 16 and a later one, which leaves out needless table names before columns.
bool same_sql_across_16(std::string_view older, std::string_view newer);

// Whether they have the same constants, operators and users' objects, which is all that every major version prints
// alike.
bool same_essence(std::string_view a, std::string_view b);

}  // namespace ddlrepl::core
