#include "core/context_json.hpp"

#include <algorithm>
#include <array>
#include <limits>

namespace ddlrepl::core {
namespace {

using Type = Json::Type;

// The format. Each list serves both directions; a field that is not required is left out while it is empty.

template <class V>
void fields(V& v, QualifiedName& name) {
  v.required("schema", name.schema);
  v.required("name", name.name);
}

template <class V>
void fields(V& v, Command& step) {
  v.required("sql", step.sql);
  v("language", step.language);
  v("arguments", step.arguments);
}

template <class V>
void fields(V& v, Part& part) {
  v.required("publications", part.publications);
  v.required("steps", part.steps);
}

template <class V>
void fields(V& v, Object& object) {
  v.required("action", object.action);
  v.required("type", object.type);
  v.required("identity", object.identity);
  v("schema", object.schema);
  v("table", object.table);
  v("name", object.name);
  v("shape", object.shape);
}

template <class V>
void fields(V& v, TableChange& table) {
  fields(v, table.name);
  v("join", table.join);
  v("covered_by", table.covered_by);
  v("published_by", table.published_by);
  v("entering", table.entering);
  v("definition", table.definition);
  v("ties", table.ties);
  v("was", table.was);
  v("resent", table.resent);
  v("identity", table.identity);
}

template <class V>
void fields(V& v, Sequence& sequence) {
  fields(v, sequence.name);
  v.required("publications", sequence.publications);
  v.required("last_value", sequence.last_value);
  v.required("is_called", sequence.is_called);
}

template <class V>
void fields(V& v, Context& context) {
  int format = kFormat;
  v.required("format", format);
  v.required("publications", context.publications);
  v.required("transaction_start", context.transaction_start);
  v("steps", context.steps);
  v("parts", context.parts);
  v("phase", context.phase);
  v("settings", context.settings);
  v("objects", context.objects);
  v("tables", context.tables);
  v("fills", context.fills);
  v("needed_schemas", context.needed_schemas);
  v("new_schemas", context.new_schemas);
  v("sequences", context.sequences);
  v("extensions", context.extensions);
  v("server_major", context.server_major);
  v("cluster", context.cluster);
  v("login", context.login);
  v("migration_mode", context.migration_mode);
}

auto labels(Language) { return std::array{"postgres", "qualified", "tsql_statement", "tsql_batch", "tsql_call"}; }
auto labels(Action) {
  return std::array{to_string(Action::created), to_string(Action::changed), to_string(Action::dropped)};
}
auto labels(Join) { return std::array{"unchanged", "follow", "copy"}; }
auto labels(Identity) { return std::array{"unchanged", "full", "key", "chosen"}; }
auto labels(Phase) { return std::array{"whole", "script", "close"}; }

template <class T, template <class...> class Template>
constexpr bool is_a = false;
template <template <class...> class Template, class... Arguments>
constexpr bool is_a<Template<Arguments...>, Template> = true;

class Writer {
 public:
  template <class T>
  static void write(Json& to, const T& value) {
    if constexpr (std::is_enum_v<T>) {
      to.type = Type::string;
      to.text = labels(value).at(static_cast<std::size_t>(value));
    } else if constexpr (std::is_integral_v<T>) {
      to.type = std::is_same_v<T, bool> ? Type::boolean : Type::integer;
      to.number = value;
    } else if constexpr (std::is_same_v<T, std::string>) {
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

  explicit Writer(Json& object) : object_(object) {
    object_.type = Type::object;
    object_.items.reserve(kUsualFields);
  }

  Json& object_;
};

void expect(bool holds, std::string_view key, const char* what) {
  if (!holds) throw Malformed('"' + std::string(key) + "\" is not " + what);
}

const Json* member(const Json& object, std::string_view key) {
  const auto found = std::find_if(object.items.begin(), object.items.end(), [&](auto& one) { return one.key == key; });
  return found == object.items.end() ? nullptr : &*found;
}

class Reader {
 public:
  template <class T>
  static void read(const Json& from, std::string_view key, T& value) {
    if constexpr (std::is_enum_v<T>) {
      const auto known = labels(value);
      const auto found = std::find(known.begin(), known.end(), from.text);
      expect(found != known.end(), key, "a known value");
      value = static_cast<T>(found - known.begin());
    } else if constexpr (std::is_same_v<T, bool>) {
      expect(from.type == Type::boolean, key, "a boolean");
      value = from.number != 0;
    } else if constexpr (std::is_integral_v<T>) {
      expect(from.type == Type::integer && from.number >= std::numeric_limits<T>::min() &&
                 from.number <= std::numeric_limits<T>::max(),
             key, "an integer in range");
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
    const Json* found = member(object_, key);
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

}  // namespace

Json encode(const Context& context) {
  Json json;
  Writer::write(json, context);
  return json;
}

Context decode(const Json& json) {
  const Json* format = member(json, "format");
  if (format != nullptr && format->type == Type::integer && format->number != kFormat)
    throw UnknownFormat(std::to_string(format->number));
  Context context;
  Reader::read(json, "context", context);
  return context;
}

}  // namespace ddlrepl::core
