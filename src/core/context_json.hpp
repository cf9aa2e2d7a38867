// An event's context as JSON. Strings are in the database's encoding, so this JSON is never turned into text here.
#pragma once

#include <stdexcept>
#include <string_view>

#include "core/event.hpp"

namespace ddlrepl::core {

struct Malformed : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct UnknownFormat : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// A JSON tree that borrows its strings. Every statement builds one, and a tree that owns them takes three times as
// long.
struct Json {
  enum class Type { null, boolean, integer, other_number, string, array, object };
  Type type = Type::null;
  std::int64_t number = 0;  // of a boolean or an integer
  std::string_view text{};
  std::vector<Json> items{};
  std::string_view key{};  // of an object's item
};

Json encode(const Context& context);  // valid as long as `context` is

// Strict: a wrong type, a missing key or an unknown key is Malformed.
Context decode(const Json& json);

}  // namespace ddlrepl::core
