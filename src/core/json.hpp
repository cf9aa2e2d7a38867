// A JSON tree. In the server, its strings are in the database's encoding.
#pragma once

#include <cstdint>
#include <stdexcept>
#include <string_view>
#include <vector>

namespace ddlrepl::core {

// The JSON is not what its format prescribes.
struct Malformed : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// The tree borrows its strings. Every statement builds one, and a tree that owns them takes three times as long.
struct Json {
  enum class Type { null, boolean, integer, other_number, string, array, object };
  Type type = Type::null;
  std::int64_t number = 0;  // of a boolean or an integer
  std::string_view text{};
  std::vector<Json> items{};
  std::string_view key{};  // of an object's item

  // The item with this key, or null.
  const Json* member(std::string_view wanted) const {
    for (const Json& item : items)
      if (item.key == wanted) return &item;
    return nullptr;
  }
};

}  // namespace ddlrepl::core
