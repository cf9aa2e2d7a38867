// Telling whether a collation works alike on two servers, by running the same query on both.
#pragma once

#include <string>

namespace ddlrepl::core {

// What an expression takes from a collation. The last two include the first.
enum class LocaleAspect { encoding, characters, order };

LocaleAspect aspect_of_built_in(const std::string& function, bool is_deterministic);

// The name of the collation is ready for SQL.
std::string locale_sample_query(const std::string& collation, LocaleAspect aspect, bool is_deterministic);

}  // namespace ddlrepl::core
