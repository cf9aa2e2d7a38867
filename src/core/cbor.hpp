// A flat JSON object as CBOR, whose strings need not be UTF-8. Its members are integers, booleans and strings.
#pragma once

#include <string>

#include "core/json.hpp"

namespace ddlrepl::core {

std::string to_cbor(const Json& object);
Json from_cbor(std::string_view bytes);  // The tree borrows from `bytes`. Throws Malformed.

}  // namespace ddlrepl::core
