// Converts structs to and from JSON. A format says how with two sets of overloads in this namespace:
//
//   fields(visitor, value)  names each member: `visitor.required(key, member)`, or `visitor(key, member)` for one that
//                           is left out while it is empty. The same list serves both directions.
//   labels(As<Enum>)        gives the words for an enumeration's values, in their order.
#pragma once

#include <algorithm>
#include <array>
#include <map>
#include <optional>
#include <string>
#include <utility>

#include "core/json.hpp"

namespace ddlrepl::core::json {

using Type = Json::Type;

template <class Enum>
struct As {};

template <class T, template <class...> class Template>
inline constexpr bool is_a = false;
template <template <class...> class Template, class... Arguments>
inline constexpr bool is_a<Template<Arguments...>, Template> = true;

class Writer {
 public:
  static constexpr bool kReads = false;

  explicit Writer(Json& object) : object_(object) {
    object_.type = Type::object;
    object_.items.reserve(kUsualFields);
  }

  template <class T>
  static void write(Json& to, const T& value) {
    if constexpr (std::is_same_v<T, Json>) {
      to = {value.type, value.number, value.text, value.items, to.key};
    } else if constexpr (std::is_enum_v<T>) {
      to.type = Type::string;
      to.text = labels(As<T>{}).at(static_cast<std::size_t>(value));
    } else if constexpr (std::is_integral_v<T>) {
      to.type = std::is_same_v<T, bool> ? Type::boolean : Type::integer;
      to.number = value;
    } else if constexpr (std::is_convertible_v<T, std::string_view>) {
      to.type = Type::string;
      to.text = value;
    } else if constexpr (is_a<T, std::optional>) {
      if (value) write(to, *value);
    } else if constexpr (is_a<T, std::vector>) {
      to.type = Type::array;
      to.items.reserve(value.size());
      for (const auto& item : value) write(to.items.emplace_back(), item);
    } else if constexpr (is_a<T, std::map>) {
      Writer writer(to);
      for (const auto& [key, item] : value) writer.required(key, item);
    } else {
      Writer writer(to);
      fields(writer, const_cast<T&>(value));  // only read
    }
  }

  template <class T>
  void required(std::string_view key, const T& value) {
    Json& item = object_.items.emplace_back();
    item.key = key;
    write(item, value);
  }

  template <class T>
  void operator()(std::string_view key, const T& value) {
    if constexpr (std::is_scalar_v<T>) {
      if (value == T{}) return;
    } else if constexpr (is_a<T, std::optional>) {
      if (!value) return;
    } else if (value.empty()) {
      return;
    }
    required(key, value);
  }

 private:
  static constexpr std::size_t kUsualFields = 6;
  Json& object_;
};

inline void expect(bool holds, std::string_view key, const char* what) {
  if (!holds) throw Malformed('"' + std::string(key) + "\" is not " + what);
}

// Reading is strict: a wrong type, a missing key or an unknown key is Malformed.
class Reader {
 public:
  static constexpr bool kReads = true;

  template <class T>
  static void read(const Json& from, std::string_view key, T& value) {
    if constexpr (std::is_same_v<T, Json>) {
      value = from;
    } else if constexpr (std::is_enum_v<T>) {
      const auto known = labels(As<T>{});
      const auto found = std::find(known.begin(), known.end(), from.text);
      expect(found != known.end(), key, "a known value");
      value = static_cast<T>(found - known.begin());
    } else if constexpr (std::is_same_v<T, bool>) {
      expect(from.type == Type::boolean, key, "a boolean");
      value = from.number != 0;
    } else if constexpr (std::is_integral_v<T>) {
      // A 64-bit number without a sign keeps its bits in the tree.
      expect(from.type == Type::integer && (sizeof(T) == sizeof from.number || std::in_range<T>(from.number)), key,
             "an integer in range");
      value = static_cast<T>(from.number);
    } else if constexpr (std::is_same_v<T, std::string>) {
      expect(from.type == Type::string, key, "a string");
      value = from.text;
    } else if constexpr (is_a<T, std::optional>) {
      if (from.type != Type::null) read(from, key, value.emplace());
    } else if constexpr (is_a<T, std::vector>) {
      expect(from.type == Type::array, key, "an array");
      for (const Json& item : from.items) read(item, key, value.emplace_back());
    } else if constexpr (is_a<T, std::map>) {
      expect(from.type == Type::object, key, "an object");
      for (const Json& item : from.items) read(item, key, value[std::string(item.key)]);
    } else {
      expect(from.type == Type::object, key, "an object");
      Reader reader(from);
      fields(reader, value);
      expect(reader.seen_ == from.items.size(), key, "free of unknown keys");
    }
  }

  template <class T>
  void required(std::string_view key, T& value) {
    if (!(*this)(key, value)) throw Malformed('"' + std::string(key) + "\" is missing");
  }

  template <class T>
  bool operator()(std::string_view key, T& value) {
    const Json* found = object_.member(key);
    if (found == nullptr) return false;
    seen_++;
    read(*found, key, value);
    return true;
  }

 private:
  explicit Reader(const Json& object) : object_(object) {}
  const Json& object_;
  std::size_t seen_ = 0;
};

// The tree borrows the value's strings.
template <class T>
Json write(const T& value) {
  Json tree;
  Writer::write(tree, value);
  return tree;
}

template <class T>
T read(const Json& tree, std::string_view name) {
  T value;
  Reader::read(tree, name, value);
  return value;
}

}  // namespace ddlrepl::core::json
