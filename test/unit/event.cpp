#include "core/event.hpp"

#include <catch2/catch.hpp>

#include "core/json.hpp"
#include "core/matching.hpp"

using namespace ddlrepl::core;

namespace {

Object index_on(const std::string& table, const std::string& name) {
  return {Action::created, "index", "public." + name, "public", table, name};
}

}  // namespace

TEST_CASE("an event is summed up by its first object") {
  Event event;
  event.id = 42;
  event.command_tag = "CREATE INDEX";
  CHECK(event.summary() == "event 42 (CREATE INDEX)");
  event.context.body = SchemaChange{.objects = {index_on("t", "i")}};
  CHECK(event.summary() == "event 42 (CREATE INDEX on public.i)");
}

TEST_CASE("dialects have fixed names") {
  for (const char* name : {"postgres", "pg-tsql", "tds"}) CHECK(std::string(to_string(parse_dialect(name))) == name);
  CHECK_THROWS_AS(parse_dialect("TDS"), Malformed);
}

TEST_CASE("objects match in any order") {
  CHECK(mismatches({index_on("t", "a"), index_on("t", "b")}, {index_on("t", "b"), index_on("t", "a")}).empty());
}

TEST_CASE("an object that got another name is paired with the publisher's") {
  const auto found = mismatches({index_on("t", "a"), index_on("t", "b")}, {index_on("t", "b1"), index_on("t", "a")});
  REQUIRE(found.size() == 1);
  CHECK(found[0].expected == 1);
  CHECK(found[0].actual == 0);
}

TEST_CASE("an object in another place is no stand-in") {
  const auto found = mismatches({index_on("t", "a")}, {index_on("u", "a1")});
  REQUIRE(found.size() == 1);
  CHECK_FALSE(found[0].actual);
}
