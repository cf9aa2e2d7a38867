// Editing a connection string of libpq's, in either of its forms.
#pragma once

#include <string>
#include <string_view>

namespace ddlrepl::core {

// Appends to the string's `options`, unless they end so already. `more` has no quote and no backslash.
std::string with_server_options(std::string connection, std::string_view more);

}  // namespace ddlrepl::core
