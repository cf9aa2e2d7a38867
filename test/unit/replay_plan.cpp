#include "core/replay_plan.hpp"

#include <catch2/catch.hpp>

#include "core/projection.hpp"

using namespace ddlrepl::core;

namespace {

Event event_of(Body body) {
  return {.id = 7,
          .ddl_text = "DROP TABLE a, b",
          .context = {.publications = {"all"},
                      .parts = {{{"only_a"}, {{"DROP TABLE a"}}}, {{"only_b"}, {{"DROP TABLE b"}}}},
                      .body = std::move(body)}};
}

Arrival through(PublicationNames publications) {
  return {.subscription = "mine", .publications = std::move(publications)};
}

// The position of the first step of this type, or -1.
template <class Wanted>
int position(const ReplayPlan& plan) {
  const auto found =
      std::ranges::find_if(plan.steps, [](const Step& step) { return std::holds_alternative<Wanted>(step); });
  return found == plan.steps.end() ? -1 : static_cast<int>(found - plan.steps.begin());
}

template <class Wanted>
bool has(const ReplayPlan& plan) {
  return position<Wanted>(plan) >= 0;
}

template <class Wanted>
const Wanted& first(const ReplayPlan& plan) {
  return std::get<Wanted>(plan.steps.at(position<Wanted>(plan)));
}

Strings sql_of(const ReplayPlan& plan) {
  Strings sql;
  for (const Command& command : first<step::Run>(plan).commands) sql.push_back(command.sql);
  return sql;
}

}  // namespace

TEST_CASE("a whole statement runs as written, between its checks") {
  const ReplayPlan plan = plan_replay(event_of(SchemaChange{}), through({"all", "only_a"}));
  CHECK(plan.outcome == "applied");
  CHECK(sql_of(plan) == Strings{"DROP TABLE a, b"});
  CHECK(first<step::Run>(plan).trust == Trust::original);
  CHECK(position<step::PrepareTables>(plan) < position<step::Run>(plan));
  CHECK(position<step::Run>(plan) < position<step::CheckCreated>(plan));
  CHECK(first<step::Keep>(plan).as_whole);
}

TEST_CASE("a subscription gets the parts for its publications") {
  const ReplayPlan plan = plan_replay(event_of(SchemaChange{}), through({"only_b"}));
  CHECK(sql_of(plan) == Strings{"DROP TABLE b"});
  CHECK(plan.parts == std::vector{2});
  CHECK(first<step::Run>(plan).trust == Trust::derived);
  CHECK_FALSE(first<step::Keep>(plan).as_whole);
}

TEST_CASE("an event for other publications is ignored") {
  const ReplayPlan plan = plan_replay(event_of(SchemaChange{}), through({"other"}));
  CHECK(plan.outcome == "ignored");
  CHECK(plan.steps.empty());
}

TEST_CASE("an event runs once, by whatever way it arrives") {
  Arrival arrival = through({"only_a", "only_b"});
  arrival.history = {.subscriptions = {"another"}, .parts = {1}};
  CHECK(sql_of(plan_replay(event_of(SchemaChange{}), arrival)) == Strings{"DROP TABLE b"});

  arrival.history.parts = {kWhole};
  const ReplayPlan duplicate = plan_replay(event_of(SchemaChange{}), arrival);
  CHECK(duplicate.outcome == "duplicate");
  CHECK_FALSE(has<step::Run>(duplicate));
  CHECK(has<step::SettleTables>(duplicate));

  arrival.history.subscriptions = {"mine"};
  const ReplayPlan logged = plan_replay(event_of(SchemaChange{}), arrival);
  CHECK((logged.outcome.empty() && logged.steps.empty()));
}

TEST_CASE("an event that comes back to its own node does not run, and a namesake's stops replay") {
  Arrival arrival = through({"all"});
  arrival.has_own_origin = true;
  CHECK(has<step::RefuseSharedOrigin>(plan_replay(event_of(SchemaChange{}), arrival)));
  arrival.stored_here = true;
  const ReplayPlan plan = plan_replay(event_of(SchemaChange{}), arrival);
  CHECK(plan.outcome == "duplicate");
  CHECK(plan.steps.empty());
}

TEST_CASE("a skipped event still settles its tables") {
  Arrival arrival = through({"all"});
  arrival.decision = Decision{.kind = Decision::Kind::skip};
  const ReplayPlan plan = plan_replay(event_of(SchemaChange{}), arrival);
  CHECK(plan.outcome == "skipped");
  CHECK_FALSE(has<step::Run>(plan));
  CHECK_FALSE(first<step::SettleTables>(plan).check_definitions);
}

TEST_CASE("an approved event runs as sent, and its outcome is accepted") {
  Arrival arrival = through({"all"});
  const ReplayPlan undecided = plan_replay(event_of(SchemaChange{}), arrival);
  CHECK(position<step::CheckCreated>(undecided) < position<step::CheckOutcome>(undecided));

  arrival.decision = Decision{.kind = Decision::Kind::approve};
  const ReplayPlan plan = plan_replay(event_of(SchemaChange{}), arrival);
  CHECK(plan.outcome == "approved");
  CHECK(sql_of(plan) == Strings{"DROP TABLE a, b"});
  CHECK(first<step::Keep>(plan).as_whole);
  CHECK_FALSE(has<step::CheckOutcome>(plan));

  arrival.has_own_origin = true;
  CHECK(has<step::RefuseSharedOrigin>(plan_replay(event_of(SchemaChange{}), arrival)));
}

TEST_CASE("a rule skips or stops, but never skips rows away, and gives way to a decision") {
  Arrival arrival = through({"all"});
  const std::vector<Rule> rules = {{.id = 4, .skips = true}};
  arrival.rules = rules;
  const ReplayPlan skipped = plan_replay(event_of(SchemaChange{}), arrival);
  CHECK((skipped.outcome == "skipped" && skipped.rule == 4 && !has<step::Run>(skipped)));

  const Event creates =
      event_of(SchemaChange{.tables = {{.name = {"s", "t"}, .join = Join::follow, .covered_by = {"all"}}}});
  CHECK(first<step::StopForRule>(plan_replay(creates, arrival)).verdict.kind == Verdict::Kind::stop_for_rows);

  arrival.decision = Decision{.kind = Decision::Kind::approve, .rule = 4};
  const ReplayPlan approved = plan_replay(creates, arrival);
  CHECK((approved.outcome == "approved" && approved.rule == 4 && has<step::CheckOutcome>(approved)));
  CHECK_FALSE(first<step::Run>(approved).may_lose_own_objects);
}

TEST_CASE("a pattern names an object or its table, as SQL would") {
  const Object index{.type = "index", .identity = "shop.\"By Day\"", .schema = "shop", .table = "orders"};
  for (const char* text : {"*", "orders", " SHOP . Ord*s ", "*.\"By \"*"})
    CHECK(ObjectPattern::parse(text).value().matches(index));
  for (const char* text : {"order", "public.*", "by*", "\"*\"", "orders*s"})
    CHECK_FALSE(ObjectPattern::parse(text).value().matches(index));
  for (const char* text : {"", "a.", "a.b.c", "a b", "\"a", "f(int)", "a,b"}) CHECK_FALSE(ObjectPattern::parse(text));
}

TEST_CASE("an override runs in the event's dialect, unchecked") {
  Arrival arrival = through({"all"});
  arrival.decision = Decision{.kind = Decision::Kind::override, .sql = "SELECT 1"};
  Event event = event_of(SchemaChange{});
  event.dialect = Dialect::tds;
  const ReplayPlan plan = plan_replay(event, arrival);
  CHECK(plan.outcome == "overridden");
  CHECK(sql_of(plan) == Strings{"SELECT 1"});
  CHECK(first<step::Run>(plan).commands.at(0).language == Language::tsql_batch);
  CHECK_FALSE(has<step::CheckCreated>(plan));

  arrival.readable = false;
  CHECK(sql_of(plan_replay({}, arrival)) == Strings{"SELECT 1"});
}

TEST_CASE("a script's event is forwarded ahead of its rows, and its end closes the window first") {
  const ReplayPlan start = plan_replay(event_of(ScriptStart{}), through({"all"}));
  CHECK(position<step::Keep>(start) == 0);
  CHECK(position<step::IgnoreExtensionRows>(start) < position<step::Run>(start));
  const ReplayPlan end = plan_replay(event_of(ScriptEnd{}), through({"all"}));
  CHECK(position<step::CloseWindow>(end) == 0);
  CHECK(sql_of(end).empty());
}

TEST_CASE("a statement about roles does not run again in the cluster that it came from") {
  Arrival arrival = through({"all"});
  arrival.from_this_cluster = true;
  CHECK(plan_replay(event_of(RoleChange{}), arrival).outcome == "ignored");
}

TEST_CASE("a table that moves into scope is created where it ends up") {
  Arrival arrival = through({"all"});
  arrival.moves_absent_table = true;
  const ReplayPlan plan = plan_replay(event_of(SchemaChange{}), arrival);
  CHECK(has<step::CreateEnteringTables>(plan));
  CHECK_FALSE(has<step::Run>(plan));
}

TEST_CASE("an update of ddlrepl itself is not replayed") {
  const Event event = event_of(SchemaChange{.extensions = {.by_name = {{"ddlrepl", "1.1"}}}});
  CHECK(plan_replay(event, through({"all"})).outcome == "ignored");
}

TEST_CASE("an audience sees only its own parts, under their numbers") {
  const Event seen = project(event_of(SchemaChange{}), {"only_b"});
  CHECK(audience_of(seen) == Strings{"only_b"});
  CHECK(seen.context.parts.at(0).steps.empty());
  CHECK(plan_replay(seen, through({"only_b"})).parts == std::vector<int>{2});
  CHECK(sql_of(plan_replay(seen, through({"only_b"}))) == Strings{"DROP TABLE b"});
}

TEST_CASE("an audience sees only its own sequences and translation") {
  Event event = event_of(SequencePositions{{{{"s", "mine"}, {"all", "only_a"}}, {{"s", "theirs"}, {"all"}}}});
  event.context.translation = {.publications = {"stock"}, .steps = {"SELECT 1"}};
  const Event seen = project(event, {"only_a"});
  REQUIRE(seen.context.as<SequencePositions>()->sequences.size() == 1);
  CHECK(seen.context.as<SequencePositions>()->sequences.front().publications == Strings{"only_a"});
  CHECK_FALSE(seen.context.translation);
  CHECK(project(event, {"stock"}).context.translation.value().steps == Strings{"SELECT 1"});
}

TEST_CASE("a target runs its own form of an event, and records it once") {
  struct Notebook : Target {
    Arrival receive(Event&) override { return arrival; }
    void survey(const Event& event, Arrival&) override { author = event.role_name; }
    void run(const ReplayPlan& plan) override { add_all(sql, plan.steps.empty() ? Strings() : sql_of(plan)); }
    void record(const Event&, const Arrival&, const ReplayPlan& plan) override {
      outcomes.push_back(plan.outcome);
      arrival.history.subscriptions = {arrival.subscription};
    }
    Arrival arrival{.subscription = "mine", .owner = "owner", .publications = {"stock"}};
    std::string author;
    Strings sql;
    Strings outcomes;
  } target;
  for (int delivery = 0; delivery < 2; delivery++) {
    Event event = event_of(SchemaChange{});
    event.context.translation = {.publications = {"stock"}, .steps = {"DROP TABLE s.a"}};
    replay(event, target);
  }
  CHECK(target.author == "owner");
  CHECK(target.sql == Strings{"DROP TABLE s.a"});
  CHECK(target.outcomes == Strings{"applied"});
}

TEST_CASE("a probe is logged, and neither stops a subscription nor is passed on") {
  Arrival arrival = through({"all"});
  arrival.has_own_origin = true;
  const ReplayPlan plan = plan_replay(event_of(Probe{}), arrival);
  CHECK(plan.outcome == "applied");
  CHECK(plan.steps.empty());
  CHECK(plan_replay(event_of(Probe{}), through({"other"})).outcome == "ignored");
}
