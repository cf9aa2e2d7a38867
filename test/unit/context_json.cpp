#include "core/context_json.hpp"

#include <catch2/catch.hpp>
#include <nlohmann/json.hpp>
#include <random>

using namespace ddlrepl::core;
using nlohmann::json;

namespace {

// Format 1 with every field. Events in flight and in history look like this, so it must always be read.
const char* const kEveryField = R"({
  "format": 1, "publications": ["app"], "transaction_start": 5, "phase": "script",
  "steps": [{"sql": "sp_addrole", "language": "tsql_call", "arguments": ["r", null]}],
  "parts": [{"publications": ["few"], "steps": [{"sql": "DROP TABLE public.t", "language": "qualified"}]}],
  "settings": {"TimeZone": "Asia/Tokyo"},
  "objects": [{"action": "created", "type": "index", "identity": "public.i", "schema": "public", "table": "t",
               "name": "i", "shape": "n integer"}],
  "tables": [{"schema": "public", "name": "t", "join": "copy", "covered_by": ["app"], "published_by": ["app"],
              "entering": ["app"], "definition": ["a"], "ties": ["b"], "was": {"schema": "old", "name": "t"},
              "resent": true, "identity": "full"}],
  "fills": {"at": "2020-01-01", "none": null}, "needed_schemas": ["public"], "new_schemas": ["more"],
  "sequences": [{"schema": "public", "name": "s", "publications": ["app"], "last_value": -3, "is_called": false}],
  "extensions": {"hstore": "1.8"}, "server_major": 15, "cluster": "7", "login": "sa", "migration_mode": "multi-db"
})";

Json borrowed(const json& from) {
  using Type = Json::Type;
  if (from.is_null()) return {};
  if (from.is_boolean()) return {Type::boolean, from.get<bool>()};
  if (from.is_number_integer()) return {Type::integer, from.get<std::int64_t>()};
  if (from.is_number()) return {Type::other_number};
  if (from.is_string()) return {Type::string, 0, from.get_ref<const std::string&>()};
  Json result{from.is_array() ? Type::array : Type::object};
  for (auto item = from.begin(); item != from.end(); ++item) {
    result.items.push_back(borrowed(*item));
    if (from.is_object()) result.items.back().key = item.key();
  }
  return result;
}

json owned(const Json& from) {
  using Type = Json::Type;
  if (from.type == Type::null) return nullptr;
  if (from.type == Type::boolean) return from.number != 0;
  if (from.type == Type::integer) return from.number;
  if (from.type == Type::string) return from.text;
  json result = from.type == Type::array ? json::array() : json::object();
  for (const Json& item : from.items)
    (result.is_array() ? result.emplace_back() : result[std::string(item.key)]) = owned(item);
  return result;
}

Context read(const json& from) { return decode(borrowed(from)); }

json written(const Context& context) { return owned(encode(context)); }

}  // namespace

TEST_CASE("every field of format 1 is read and written back") {
  const json given = json::parse(kEveryField);
  const Context context = read(given);
  CHECK(context.tables.at(0).was.value_or(QualifiedName{}).text() == "old.t");
  CHECK(context.sequences.at(0).last_value == -3);
  CHECK(written(context) == given);
}

TEST_CASE("empty fields are left out") {
  CHECK(written({}) == json::parse(R"({"format": 1, "publications": [], "transaction_start": 0})"));
}

TEST_CASE("another format is not called malformed") {
  CHECK_THROWS_AS(read(json::parse(R"({"format": 2, "anything": []})")), UnknownFormat);
  CHECK_THROWS_AS(read(json::parse(R"({"format": "1"})")), Malformed);
}

TEST_CASE("the error names the key") {
  json context = written({});
  context["phase"] = "middle";
  CHECK_THROWS_WITH(read(context), "\"phase\" is not a known value");
  context.erase("publications");
  CHECK_THROWS_WITH(read(context), "\"publications\" is missing");
}

TEST_CASE("a value of the wrong type is malformed wherever it stands") {
  const json given = json::parse(kEveryField);
  const json leaves = given.flatten();
  for (const auto& leaf : leaves.items()) {
    for (const json& wrong : {json(0.5), json::array({0.5}), json::object({{"a", 0.5}})}) {
      json context = given;
      context[json::json_pointer(leaf.key())] = wrong;
      INFO(leaf.key());
      CHECK_THROWS_AS(read(context), Malformed);
    }
  }
}

TEST_CASE("any bytes in a string survive") {
  std::mt19937 random(GENERATE(range(0, 50)));
  Context context;
  for (int i = 0; i < 20; i++) context.login += static_cast<char>(random());
  CHECK(decode(encode(context)).login == context.login);
}
