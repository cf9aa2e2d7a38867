// What the token of a replication slot says, besides that it is the same slot as before.
#pragma once

#include <string_view>

namespace ddlrepl::core {

// A slot gets a new token that begins with this when a session moves it forward by hand.
inline constexpr std::string_view kAdvancedToken = "advanced-";

}  // namespace ddlrepl::core
