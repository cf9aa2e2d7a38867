#include "core/copies.hpp"

#include <catch2/catch.hpp>

#include "core/projection.hpp"

using namespace ddlrepl::core;

namespace {

// DROP TABLE a.t, b.t, which "all" gets whole, and "a" and "b" in parts.
Event dropping() {
  SchemaChange change{
      .objects = {{.action = Action::dropped, .type = "table", .identity = "a.t"},
                  {.action = Action::dropped, .type = "table", .identity = "b.t"}},
      .tables = {{.name = {"a", "t"}, .covered_by = {"all", "a"}}, {.name = {"b", "t"}, .covered_by = {"all", "b"}}},
      .outcome = Outcome{.dropped = {"table a.t", "table b.t"}}};
  return {.id = 7,
          .origin = "node",
          .ddl_text = "DROP TABLE a.t, b.t",
          .context = {.publications = {"all"},
                      .parts = {{{"a"}, {{"DROP TABLE a.t"}}}, {{"b"}, {{"DROP TABLE b.t"}}}},
                      .body = change},
          .hidden = {{"a", {.objects = {"b.t", "table b.t"}}}, {"b", {.objects = {"a.t", "table a.t"}}}}};
}

Event copy_for(const std::string& publication, const Strings& later = {}) {
  Event copy = project(dropping(), {publication});
  copy.origin = origin_of_copy(token_of(publication), copy.origin);
  for (const std::string& name : later) copy.context.later_copies.push_back(token_of(name));
  recognize_copy(copy);
  return copy;
}

}  // namespace

TEST_CASE("a copy has only what its publication may see") {
  const Event copy = copy_for("b");
  CHECK(copy.origin == "node");
  CHECK(copy.ddl_text == "DROP TABLE b.t");
  REQUIRE(copy.context.objects().size() == 1);
  CHECK(copy.context.objects().front().identity == "b.t");
  REQUIRE(copy.context.tables().size() == 1);
  CHECK(copy.context.tables().front().covered_by == Strings{"b"});
  CHECK(copy.context.parts.front().steps.empty());
  CHECK_FALSE(copy.context.as<SchemaChange>()->outcome);
}

TEST_CASE("the copies for a subscriber's publications become one event") {
  CopyCollector collector;
  const Strings tokens{token_of("a"), token_of("b")};
  Event first = copy_for("a", {"b", "all"});
  Event second = copy_for("b", {"all"});
  Event foreign = copy_for("all");
  CHECK_FALSE(collector.completes(first, tokens));
  REQUIRE(collector.completes(second, tokens));
  CHECK_FALSE(collector.completes(foreign, tokens));
  CHECK(second.context.objects().size() == 2);
  CHECK(second.context.tables().size() == 2);
  CHECK(audience_of(second) == Strings{"a", "b"});
}

TEST_CASE("a copy of the whole statement gives the united event its text") {
  Event part = copy_for("a");
  unite(part, copy_for("all"));
  CHECK(part.ddl_text == "DROP TABLE a.t, b.t");
  CHECK(part.context.as<SchemaChange>()->outcome);
  CHECK(part.context.tables().front().covered_by == Strings{"all", "a"});
}

TEST_CASE("a subscriber that gets the event itself passes over its copies") {
  CopyCollector collector;
  Event original = dropping();
  Event copy = copy_for("a");
  CHECK(collector.completes(original, {}));
  CHECK_FALSE(collector.completes(copy, {token_of("a")}));
}
