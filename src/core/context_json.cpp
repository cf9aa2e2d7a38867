#include "core/context_json.hpp"

#include <array>
#include <limits>
#include <nlohmann/json.hpp>

namespace ddlrepl::core {
namespace {

using nlohmann::json;

// The format. Each list serves both directions; a field that is not required is left out while it is empty.

template <class V>
void fields(V& v, Name& name) {
  v.required("schema", name.schema);
  v.required("name", name.name);
}

template <class V>
void fields(V& v, Step& step) {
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
void fields(V& v, Table& table) {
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
  static json write(const T& value) {
    if constexpr (std::is_enum_v<T>) {
      return labels(value).at(static_cast<std::size_t>(value));
    } else if constexpr (std::is_arithmetic_v<T> || std::is_same_v<T, std::string>) {
      return value;
    } else if constexpr (is_a<T, std::optional>) {
      return value ? write(*value) : json();
    } else if constexpr (is_a<T, std::vector>) {
      json array = json::array();
      for (const auto& item : value) array.push_back(write(item));
      return array;
    } else if constexpr (is_a<T, std::map>) {
      json object = json::object();
      for (const auto& [key, item] : value) object[key] = write(item);
      return object;
    } else {
      Writer writer;
      fields(writer, const_cast<T&>(value));  // only read
      return std::move(writer.object_);
    }
  }

  template <class T>
  void required(const char* key, const T& value) {
    object_[key] = write(value);
  }

  template <class T>
  void operator()(const char* key, const T& value) {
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
  json object_ = json::object();
};

void expect(bool holds, const char* key, const char* what) {
  if (!holds) throw Malformed(std::string("\"") + key + "\" is not " + what);
}

class Reader {
 public:
  template <class T>
  static void read(const json& from, const char* key, T& value) {
    if constexpr (std::is_enum_v<T>) {
      const auto known = labels(value);
      const auto found = std::find(known.begin(), known.end(), from.is_string() ? from.get<std::string>() : "");
      expect(found != known.end(), key, "a known value");
      value = static_cast<T>(found - known.begin());
    } else if constexpr (std::is_same_v<T, bool>) {
      expect(from.is_boolean(), key, "a boolean");
      value = from.get<bool>();
    } else if constexpr (std::is_integral_v<T>) {
      expect(from.is_number_integer() && from >= std::numeric_limits<T>::min() && from <= std::numeric_limits<T>::max(),
             key, "an integer in range");
      value = from.get<T>();
    } else if constexpr (std::is_same_v<T, std::string>) {
      expect(from.is_string(), key, "a string");
      value = from.get<std::string>();
    } else if constexpr (is_a<T, std::optional>) {
      if (!from.is_null()) read(from, key, value.emplace());
    } else if constexpr (is_a<T, std::vector>) {
      expect(from.is_array(), key, "an array");
      for (const json& item : from) read(item, key, value.emplace_back());
    } else if constexpr (is_a<T, std::map>) {
      expect(from.is_object(), key, "an object");
      for (auto item = from.begin(); item != from.end(); ++item) read(*item, key, value[item.key()]);
    } else {
      expect(from.is_object(), key, "an object");
      Reader reader(from);
      fields(reader, value);
      expect(reader.seen_ == from.size(), key, "free of unknown keys");
    }
  }

  template <class T>
  void required(const char* key, T& value) {
    if (!(*this)(key, value)) throw Malformed(std::string("\"") + key + "\" is missing");
  }

  template <class T>
  bool operator()(const char* key, T& value) {
    const auto found = object_.find(key);
    if (found == object_.end()) return false;
    seen_++;
    read(*found, key, value);
    return true;
  }

 private:
  explicit Reader(const json& object) : object_(object) {}
  const json& object_;
  std::size_t seen_ = 0;
};

}  // namespace

json encode(const Context& context) { return Writer::write(context); }

Context decode(const json& json) {
  expect(json.is_object(), "context", "an object");
  const auto format = json.find("format");
  if (format != json.end() && format->is_number_integer() && *format != kFormat)
    throw UnknownFormat(std::to_string(format->get<std::int64_t>()));
  Context context;
  Reader::read(json, "context", context);
  return context;
}

}  // namespace ddlrepl::core
