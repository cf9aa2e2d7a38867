#include "pg/jsonb.hpp"

extern "C" {
#include "utils/jsonb.h"
#include "utils/numeric.h"
}

// The conversion goes from tree to tree, never through text: that is faster, and works in every encoding.

namespace ddlrepl::pg {
namespace {

using core::Json;
using Type = Json::Type;

void write_string(JsonbValue& to, std::string_view text) {
  to.type = jbvString;
  to.val.string.val = const_cast<char*>(text.data());
  to.val.string.len = static_cast<int>(text.size());
}

// jsonb keeps the keys of an object in order of length, then of bytes.
bool comes_first(const JsonbPair& a, const JsonbPair& b) {
  const auto& [left, right] = std::tie(a.key.val.string, b.key.val.string);
  return left.len != right.len ? left.len < right.len : memcmp(left.val, right.val, left.len) < 0;
}

// Runs inside a guard, so it owns nothing.
void write(JsonbValue& to, const Json& node) {
  const int count = static_cast<int>(node.items.size());
  if (node.type == Type::object) {
    auto* pairs = static_cast<JsonbPair*>(palloc(sizeof(JsonbPair) * count));
    for (int i = 0; i < count; i++) {
      write_string(pairs[i].key, node.items[i].key);
      write(pairs[i].value, node.items[i]);
    }
    std::sort(pairs, pairs + count, comes_first);
    to.type = jbvObject;
    to.val.object = {count, pairs};
  } else if (node.type == Type::array) {
    auto* elements = static_cast<JsonbValue*>(palloc(sizeof(JsonbValue) * count));
    for (int i = 0; i < count; i++) write(elements[i], node.items[i]);
    to.type = jbvArray;
    to.val.array = {count, elements, false};
  } else if (node.type == Type::string) {
    write_string(to, node.text);
  } else if (node.type == Type::boolean) {
    to.type = jbvBool;
    to.val.boolean = node.number != 0;
  } else if (node.type == Type::integer) {
    to.type = jbvNumeric;
    to.val.numeric = int64_to_numeric(node.number);
  } else {
    to.type = jbvNull;
  }
}

std::string_view read_string(const JsonbValue& value) {
  return {value.val.string.val, static_cast<std::size_t>(value.val.string.len)};
}

void read_number(Json& to, Numeric value) {
  const char* digits = PG(numeric_normalize(value));
  char* end = nullptr;
  errno = 0;
  to.number = strtoll(digits, &end, 10);
  to.type = errno == 0 && *end == '\0' ? Type::integer : Type::other_number;
}

// `depth` is the number of levels that are still allowed.
void read_container(Json& to, JsonbContainer* container, int depth);

void read_value(Json& to, const JsonbValue& value, int depth) {
  if (value.type == jbvString) {
    to.type = Type::string;
    to.text = read_string(value);
  } else if (value.type == jbvBool) {
    to.type = Type::boolean;
    to.number = value.val.boolean;
  } else if (value.type == jbvNumeric) {
    read_number(to, value.val.numeric);
  } else if (value.type == jbvBinary) {
    read_container(to, value.val.binary.data, depth - 1);
  }
}

void read_container(Json& to, JsonbContainer* container, int depth) {
  if (depth == 0) throw core::Malformed("it is nested too deeply");
  to.type = JsonContainerIsObject(container) ? Type::object : Type::array;
  to.items.reserve(JsonContainerSize(container));
  JsonbIterator* iterator = PG(JsonbIteratorInit(container));
  JsonbValue value;
  while (const JsonbIteratorToken token = PG(JsonbIteratorNext(&iterator, &value, true))) {
    if (token == WJB_KEY) to.items.emplace_back().key = read_string(value);
    if (token == WJB_VALUE) read_value(to.items.back(), value, depth);
    if (token == WJB_ELEM) read_value(to.items.emplace_back(), value, depth);
  }
}

}  // namespace

Datum to_jsonb(const Json& tree) {
  return guarded([&] {
    JsonbValue root;
    write(root, tree);
    return PointerGetDatum(JsonbValueToJsonb(&root));
  });
}

Json from_jsonb(Datum jsonb, int max_depth) {
  Json tree;
  read_container(tree, &PG(DatumGetJsonbP(jsonb))->root, max_depth);
  return tree;
}

}  // namespace ddlrepl::pg
