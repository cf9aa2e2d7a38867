#include <nlohmann/json.hpp>

#include "core/context_json.hpp"
#include "pg/jsonb.hpp"

extern "C" {
#include "utils/jsonb.h"
#include "utils/numeric.h"
}

// The conversion goes from tree to tree, never through text: that is faster, and works in every encoding.

namespace ddlrepl::pg {
namespace {

using nlohmann::json;

JsonbValue string_value(const std::string& text) {
  JsonbValue value{};
  value.type = jbvString;
  value.val.string.val = const_cast<char*>(text.data());
  value.val.string.len = static_cast<int>(text.size());
  return value;
}

// Runs inside a guard, so it owns nothing.
JsonbValue* push(JsonbParseState** state, JsonbIteratorToken role, const json& node) {
  if (node.is_object()) {
    pushJsonbValue(state, WJB_BEGIN_OBJECT, nullptr);
    for (const auto& [name, item] : node.get_ref<const json::object_t&>()) {
      JsonbValue key = string_value(name);
      pushJsonbValue(state, WJB_KEY, &key);
      push(state, WJB_VALUE, item);
    }
    return pushJsonbValue(state, WJB_END_OBJECT, nullptr);
  }
  if (node.is_array()) {
    pushJsonbValue(state, WJB_BEGIN_ARRAY, nullptr);
    for (const json& item : node) push(state, WJB_ELEM, item);
    return pushJsonbValue(state, WJB_END_ARRAY, nullptr);
  }
  JsonbValue value{};
  value.type = jbvNull;
  if (node.is_string()) {
    value = string_value(node.get_ref<const std::string&>());
  } else if (node.is_boolean()) {
    value.type = jbvBool;
    value.val.boolean = node.get<bool>();
  } else if (node.is_number()) {
    value.type = jbvNumeric;
    value.val.numeric = int64_to_numeric(node.get<int64>());
  }
  return pushJsonbValue(state, role, &value);
}

json number(Numeric value) {
  const char* digits = PG(numeric_normalize(value));
  char* end = nullptr;
  errno = 0;
  const long long whole = strtoll(digits, &end, 10);
  return errno == 0 && *end == '\0' ? json(whole) : json(strtod(digits, nullptr));
}

json read_container(JsonbContainer* container, int depth);

json read_value(const JsonbValue& value, int depth) {
  switch (value.type) {
    case jbvString:
      return std::string(value.val.string.val, value.val.string.len);
    case jbvNumeric:
      return number(value.val.numeric);
    case jbvBool:
      return value.val.boolean;
    case jbvBinary:
      return read_container(value.val.binary.data, depth + 1);
    default:
      return nullptr;
  }
}

json read_container(JsonbContainer* container, int depth) {
  if (depth > core::kMaxNesting)
    throw core::Malformed("it is nested more than " + std::to_string(core::kMaxNesting) + " levels deep");
  json result = JsonContainerIsObject(container) ? json::object() : json::array();
  JsonbIterator* iterator = PG(JsonbIteratorInit(container));
  JsonbValue value;
  json* member = nullptr;
  while (const JsonbIteratorToken token = PG(JsonbIteratorNext(&iterator, &value, true))) {
    if (token == WJB_KEY) member = &result[std::string(value.val.string.val, value.val.string.len)];
    if (token == WJB_VALUE && member != nullptr) *member = read_value(value, depth);
    if (token == WJB_ELEM) result.push_back(read_value(value, depth));
  }
  return result;
}

}  // namespace

Datum to_jsonb(const core::Context& context) {
  const json tree = core::encode(context);
  JsonbParseState* state = nullptr;
  return PG(PointerGetDatum(JsonbValueToJsonb(push(&state, WJB_VALUE, tree))));
}

core::Context from_jsonb(Datum jsonb) { return core::decode(read_container(&PG(DatumGetJsonbP(jsonb))->root, 1)); }

}  // namespace ddlrepl::pg
