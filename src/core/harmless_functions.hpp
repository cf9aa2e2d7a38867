// The built-in functions that are not immutable, and yet read nothing but their arguments, settings, clock or chance.
#pragma once

#include <string_view>

namespace ddlrepl::core {

bool is_harmless(std::string_view name);

}  // namespace ddlrepl::core
