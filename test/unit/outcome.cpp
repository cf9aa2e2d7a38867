#include "core/outcome.hpp"

#include <catch2/catch.hpp>

using namespace ddlrepl::core;

namespace {

struct SomeSubscriber : Subscriber {
  std::optional<ObjectOutcome> present;

  std::optional<ObjectOutcome> look_up(const ObjectOutcome&) const override { return present; }
  std::string role_for(const std::string& role) const override { return role == "there" ? "here" : role; }
  Strings publishers_roles() const override { return {"there"}; }
};

Outcome table_with(State state, int major = 15, bool created = false) {
  return {.server_major = major,
          .objects = {{.type = "table", .identity = "public.t", .created = created, .state = std::move(state)}}};
}

Strings differing(const Outcome& there, const Outcome& here, const SomeSubscriber& subscriber = {}) {
  Strings found;
  for (const auto& one : compare(there, here, subscriber))
    found.push_back(one.property + ": " + one.there + " / " + one.here);
  return found;
}

Privilege granted(const char* name) { return {.name = name, .grantee = "app", .held = Held::granted, .changed = true}; }

}  // namespace

TEST_CASE("what has changed is told from what is kept, and from what is gone") {
  const State state = mark_changes({.changed = {{"owner", "a"}, {"type", "integer"}, {"nullability", "NOT NULL"}},
                                    .privileges = {granted("SELECT")}},
                                   {.changed = {{"owner", "b"}, {"type", "integer"}}});
  CHECK(state.changed == Properties{{"owner", "b"}, {"nullability", ""}});
  CHECK(state.kept == Properties{{"type", "integer"}});
  REQUIRE(state.privileges.size() == 1);
  CHECK((state.privileges[0].changed && state.privileges[0].held == Held::as_built_in));
}

TEST_CASE("a property is compared only if one of the nodes has changed it") {
  CHECK(differing(table_with({.kept = {{"owner", "a"}}}), table_with({.kept = {{"owner", "b"}}})).empty());
  CHECK(differing(table_with({.changed = {{"owner", "a"}}}), table_with({.kept = {{"owner", "b"}}})) ==
        Strings{"owner: a / b"});
  CHECK(differing(table_with({.kept = {{"owner", "a"}}}), table_with({.changed = {{"owner", "b"}}})) ==
        Strings{"owner: a / b"});
  CHECK(differing(table_with({.changed = {{"owner", "there"}}}), table_with({.changed = {{"owner", "here"}}})).empty());
}

TEST_CASE("an object that replay did not touch is looked up") {
  SomeSubscriber subscriber;
  const Outcome there = table_with({.changed = {{"owner", "a"}}});
  CHECK(differing(there, {.server_major = 15}, subscriber).empty());
  subscriber.present = table_with({.kept = {{"owner", "b"}}}).objects[0];
  CHECK(differing(there, {.server_major = 15}, subscriber) == Strings{"owner: a / b"});
}

TEST_CASE("after unseen statements, any surplus privilege of one of the publisher's roles is a difference") {
  SomeSubscriber subscriber;
  subscriber.present = table_with({.privileges = {{.name = "SELECT", .grantee = "here", .held = Held::granted},
                                                  {.name = "SELECT", .grantee = "own", .held = Held::granted}}})
                           .objects[0];
  Outcome there = table_with({});
  CHECK(differing(there, {.server_major = 15}, subscriber).empty());
  there.may_have_lost_privileges = true;
  CHECK(differing(there, table_with({}), subscriber) == Strings{"privilege SELECT for here: not granted / granted"});
}

TEST_CASE("a surplus privilege is a difference, except on a new object") {
  const State surplus{.privileges = {granted("SELECT")}};
  CHECK(differing(table_with({}), table_with(surplus)) == Strings{"privilege SELECT for app: not granted / granted"});
  CHECK(differing(table_with({}, 15, true), table_with(surplus, 15, true)).empty());
  CHECK(differing(table_with(surplus, 15, true), table_with({}, 15, true)).size() == 1);
}

TEST_CASE("what only major versions differ in is no difference") {
  CHECK(differing(table_with({}, 16), table_with({.privileges = {granted("MAINTAIN")}}, 18)).empty());
  CHECK(differing(table_with({}, 17), table_with({.privileges = {granted("MAINTAIN")}}, 18)).size() == 1);
  const State old_words{.changed = {{"type", "public.json"}, {"default", "1::json"}}};
  const State new_words{.changed = {{"type", "public.\"json\""}, {"default", "1::\"json\""}}};
  CHECK(differing(table_with(old_words, 14), table_with(new_words, 18)).empty());
  CHECK(differing(table_with(old_words, 18), table_with(new_words, 18)).size() == 2);
}

TEST_CASE("a surplus object is a difference unless it may be this node's own") {
  Outcome here = table_with({}, 15, true);
  CHECK(compare({.server_major = 15}, here, SomeSubscriber()).at(0).kind == OutcomeDifference::Kind::surplus);
  CHECK(differing({.server_major = 15, .partial = true}, here).empty());
  here.objects[0].may_be_own = true;
  CHECK(differing({.server_major = 15}, here).empty());
}

TEST_CASE("only what the publisher did not drop is reported as destroyed") {
  const auto found = compare({.dropped = {"view a", "view b"}}, {.dropped = {"view b", "view c"}}, SomeSubscriber());
  REQUIRE(found.size() == 1);
  CHECK(found[0].object == "view c");
}
