// An event's context as JSON. Strings are in the database's encoding, so this JSON is never turned into text here.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <stdexcept>

#include "core/event.hpp"

namespace ddlrepl::core {

struct Malformed : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct UnknownFormat : std::runtime_error {
  using std::runtime_error::runtime_error;
};

nlohmann::json encode(const Context& context);

// Strict: a wrong type, a missing key or an unknown key is Malformed.
Context decode(const nlohmann::json& json);

}  // namespace ddlrepl::core
