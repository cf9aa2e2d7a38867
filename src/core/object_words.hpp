// An object's type and identity, as pg_identify_object gives them, in the words that SQL and events need.
#pragma once

#include <string>

namespace ddlrepl::core {

// What stands for the type after ALTER or DROP.
std::string keywords_for(std::string type);

// Major versions spell two things differently in an identity. This gives the newer spelling.
std::string portable_identity(const std::string& type, std::string identity);

}  // namespace ddlrepl::core
