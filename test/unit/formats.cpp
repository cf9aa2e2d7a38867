#include "core/formats.hpp"

#include <catch2/catch.hpp>
#include <nlohmann/json.hpp>
#include <random>

using namespace ddlrepl::core;
using Document = nlohmann::json;

namespace {

// The keys that every kind may have.
const char* const kCommon = R"({
  "publications": ["app"], "transaction_start": 5, "settings": {"TimeZone": "Asia/Tokyo"},
  "parts": [{"publications": ["few"], "steps": [{"sql": "DROP TABLE public.t", "language": "qualified"}]}],
  "login": "sa", "migration_mode": "multi-db"
})";

const std::string kSteps = R"("steps": [{"sql": "sp_addrole", "language": "tsql_call", "arguments": ["r", null]}])";
const std::string kObjects = R"("objects": [{"action": "created", "type": "index", "identity": "public.i",
  "schema": "public", "table": "t", "name": "i", "shape": "n integer"}])";
const std::string kTables = R"("tables": [{"schema": "public", "name": "t", "join": "copy", "covered_by": ["app"],
  "published_by": ["app"], "entering": ["app"], "definition": ["a"], "ties": ["b"],
  "was": {"schema": "old", "name": "t"}, "resent": true, "identity": "full"}])";
const std::string kExtensions = R"("extensions": {"hstore": "1.8"}, "server_major": 15)";

// An event of one kind with every key that format 1 gave it. Events in flight and in history look like these.
struct Sample {
  const char* kind;
  const char* command_tag;
  const char* phase;  // what marks the kind in format 1, if anything
  Strings members;
};

const std::vector<Sample> kSamples{
    {"statement",
     "ALTER TABLE",
     nullptr,
     {kSteps, kObjects, kTables, kExtensions,
      R"("fills": {"at": "2020-01-01", "none": null}, "needed_schemas": ["public"], "new_schemas": ["more"])"}},
    {"role", "CREATE ROLE", nullptr, {kSteps, R"("cluster": "7")"}},
    {"script_start", "CREATE EXTENSION", "script", {}},
    {"script_end", "DDLREPL", "close", {kObjects, kTables, kExtensions}},
    {"tables", "DDLREPL", nullptr, {kSteps, kTables, R"("new_schemas": ["more"])"}},
    {"rows_end", "DDLREPL", "close", {}},
    {"sequences",
     "DDLREPL",
     nullptr,
     {R"("sequences": [{"schema": "public", "name": "s", "publications": ["app"], "last_value": -3, "is_called": false}])"}},
};

Document in_format(int format, const Sample& sample) {
  Document context = Document::parse(kCommon);
  context.update(Document::parse('{' + join(sample.members, ",") + '}'));
  context["format"] = format;
  if (format == 1 && sample.phase != nullptr) context["phase"] = sample.phase;
  if (format >= 2) context["kind"] = sample.kind;
  return context;
}

Json borrowed(const Document& from) {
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

Document owned(const Json& from) {
  using Type = Json::Type;
  if (from.type == Type::null) return nullptr;
  if (from.type == Type::boolean) return from.number != 0;
  if (from.type == Type::integer) return from.number;
  if (from.type == Type::string) return from.text;
  Document result = from.type == Type::array ? Document::array() : Document::object();
  for (const Json& item : from.items)
    (result.is_array() ? result.emplace_back() : result[std::string(item.key)]) = owned(item);
  return result;
}

Context read(const Document& from, const char* command_tag = "") { return decode(borrowed(from), command_tag); }

Document written(const Context& context) { return owned(encode(context)); }

}  // namespace

TEST_CASE("every kind is read whole from each format, and written in the newest") {
  const int format = GENERATE(1, 2, 3);
  for (const Sample& sample : kSamples)
    CHECK(written(read(in_format(format, sample), sample.command_tag)) == in_format(3, sample));
}

TEST_CASE("a kind has only its own keys") {
  Document context = in_format(3, kSamples.at(1));
  REQUIRE(read(context).as<RoleChange>() != nullptr);
  context["tables"] = Document::array();
  CHECK_THROWS_AS(read(context), Malformed);
}

TEST_CASE("empty fields are left out") {
  CHECK(written({}) ==
        Document::parse(R"({"format": 3, "kind": "statement", "publications": [], "transaction_start": 0})"));
}

TEST_CASE("a change of the database names nothing but its privileges") {
  Document context = Document::parse(R"({"format": 3, "kind": "database", "publications": [], "transaction_start": 0,
    "verb": "grant", "role": "bob", "privileges": ["CREATE"], "grant_option": true})");
  CHECK(written(read(context)) == context);
  context["privileges"] = {"ALL ON SCHEMA ddlrepl TO PUBLIC; --"};
  CHECK_THROWS_AS(read(context), Malformed);
}

TEST_CASE("format 2 names one privilege in each entry") {
  const Context decoded = read(Document::parse(R"({"format": 2, "kind": "statement", "publications": [],
    "transaction_start": 0, "outcome": {"server_major": 15, "objects": [{"type": "table", "identity": "public.t",
      "privileges": [{"name": "SELECT", "grantee": "bob", "held": "granted", "changed": true}]}]}})"));
  const auto& privileges = std::get<SchemaChange>(decoded.body).outcome.value().objects.at(0).state.privileges;
  REQUIRE(privileges.size() == 1);
  CHECK((privileges[0].name == "SELECT" && privileges[0].grantee == "bob" && privileges[0].changed));
}

TEST_CASE("privileges that differ only in their names are written together") {
  const Document context = Document::parse(R"({"format": 3, "kind": "statement", "publications": [],
    "transaction_start": 0, "outcome": {"server_major": 15, "objects": [{"type": "table", "identity": "public.t",
      "privileges": [{"names": ["SELECT", "INSERT"], "grantee": "bob", "held": "granted", "changed": true},
                     {"names": ["UPDATE"], "grantee": "bob", "held": "granted"},
                     {"names": ["DELETE"], "grantee": "bob", "held": "grantable"},
                     {"names": ["DELETE"], "grantee": "bob", "grantor": "alice", "held": "grantable"},
                     {"names": ["DELETE"], "grantee": "public", "grantor": "alice", "held": "grantable"}]}]}})");
  const Context decoded = read(context);
  const auto& privileges = std::get<SchemaChange>(decoded.body).outcome.value().objects.at(0).state.privileges;
  REQUIRE(privileges.size() == 6);
  CHECK((privileges[1].name == "INSERT" && privileges[1].grantee == "bob" && privileges[1].changed));
  CHECK(written(decoded) == context);
}

TEST_CASE("a later format is not called malformed") {
  CHECK_THROWS_AS(read(Document::parse(R"({"format": 4, "anything": []})")), UnknownFormat);
  CHECK_THROWS_AS(read(Document::parse(R"({"format": "1"})")), Malformed);
}

TEST_CASE("the error names the key") {
  Document context = written({});
  context["kind"] = "middle";
  CHECK_THROWS_WITH(read(context), "\"kind\" is not a known value");
  context.erase("publications");
  CHECK_THROWS_WITH(read(context), "\"publications\" is missing");
}

TEST_CASE("a value of the wrong type is malformed wherever it stands") {
  const int format = GENERATE(1, 2, 3);
  for (const Sample& sample : kSamples) {
    const Document given = in_format(format, sample);
    const Document leaves = given.flatten();
    for (const auto& leaf : leaves.items()) {
      for (const Document& wrong : {Document(0.5), Document::array({0.5}), Document::object({{"a", 0.5}})}) {
        Document context = given;
        context[Document::json_pointer(leaf.key())] = wrong;
        INFO(leaf.key());
        CHECK_THROWS_AS(read(context), Malformed);
      }
    }
  }
}

TEST_CASE("any bytes in a string survive") {
  std::mt19937 random(GENERATE(range(0, 50)));
  Context context;
  for (int i = 0; i < 20; i++) context.login += static_cast<char>(random());
  CHECK(decode(encode(context), "").login == context.login);
}
