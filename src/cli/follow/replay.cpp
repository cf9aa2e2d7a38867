#include "cli/follow/replay.hpp"

#include <algorithm>
#include <utility>

#include "cli/follow/computed_values.hpp"
#include "cli/follow/role_statements.hpp"

namespace ddlrepl::cli::follow {
namespace {

// Sessions queue behind a statement that waits for a lock, so it lets go after a while and tries again.
constexpr const char* kLimitWaits = "SET LOCAL lock_timeout = '2s'";

// These are not logged, and nobody decides about them.
bool only_carries_rows(const core::Context& context) {
  return context.as<core::TableRows>() != nullptr || context.as<core::ViewRows>() != nullptr;
}

class FollowerTarget : public core::Target {
 public:
  // `current` is set once all earlier rows are stored, so that a failure from then on is the event's.
  FollowerTarget(Workbench& bench, const BridgeRow& row, std::optional<EventName>& current)
      : bench_(bench), place_(bench.place), row_(row), current_(current) {}

  core::Arrival receive(core::Event& event) override {
    core::Arrival arrival{.subscription = place_.follower.name,
                          .owner = place_.authors.own_role(),
                          .publications = place_.follower.publications};
    std::optional<Problem> unreadable;
    try {
      event.context = row_.context(place_.publisher.setting("client_encoding") == "UTF8");
    } catch (const CommandFailure& failure) {
      unreadable = failure.first();
    }
    if (only_carries_rows(event.context)) return arrival;
    bench_.writer.finish();
    place_.target.use_plans(Session::Plans::ordinary);
    place_.target.queue(kLimitWaits);
    read_history(event, arrival);
    current_ = name_of(event);
    arrival.readable = !unreadable;
    if (unreadable && !(arrival.decision && arrival.decision->replaces_event())) fail(*unreadable);
    std::vector<core::TableChange> tables = event.context.tables();
    if (std::erase_if(tables, [&](const core::TableChange& table) { return place_.ignores(table.name); }) > 0)
      event.context.set_tables(std::move(tables));
    return arrival;
  }

  std::string in_utf8(const std::string& name) const override {
    if (core::contains({"UTF8", "SQL_ASCII"}, place_.publisher.setting("client_encoding"))) return name;
    std::string converted;
    for (const std::string& byte : place_.publisher.column("SELECT get_byte(bytes, i) FROM convert_to($1, 'UTF8') "
                                                           "bytes, generate_series(0, length(bytes) - 1) i ORDER BY i",
                                                           {name}))
      converted += static_cast<char>(std::stoi(byte));
    return converted;
  }

  void survey(const core::Event& event, core::Arrival& arrival) override {
    const auto* roles = event.context.as<core::RoleChange>();
    arrival.from_this_cluster = roles != nullptr && comes_from_this_cluster(place_, *roles);
    arrival.moves_absent_table = runner_.emplace(bench_, event, !arrival.decision).moves_absent_table();
    const auto is_ignored = [&](const core::Object& object) {
      return place_.ignored.matches(object.type, object.identity, object.schema,
                                    object.table.empty() ? "" : object.schema + '.' + object.table);
    };
    // The planner knows a rule by its number, and --ignore has none.
    if (!event.context.objects().empty() && std::ranges::all_of(event.context.objects(), is_ignored))
      arrival.objects_skipped_by = -1;
    changes_tables_ = !only_carries_rows(event.context) && event.context.as<core::Probe>() == nullptr;
  }

  void run(const core::ReplayPlan& plan) override {
    runner_.value().run(plan);
    if (changes_tables_) bench_.writer.forget_tables();
  }

  void record(const core::Event& event, const core::Arrival& arrival, const core::ReplayPlan& plan) override {
    if (event.context.translation && !plan.parts.empty()) record_untranslated(*event.context.translation);
    const core::Decision decision = arrival.decision.value_or(core::Decision());
    place_.target.tell(
        "INSERT INTO ddlrepl.replay_log VALUES ($1, $2, $3, $4, $5, $6, DEFAULT, nullif($7, ''), nullif($8, ''))",
        {std::to_string(event.id), event.origin, place_.follower.name, event.command_tag, plan.outcome,
         row_.text("happened_at"), decision.by, decision.sql});
  }

 private:
  // The stream brings each transaction once, but a cascade may bring one event by two ways.
  void read_history(const core::Event& event, core::Arrival& arrival) {
    using Kind = core::Decision::Kind;
    const ResultRow found =
        place_.target
            .ask(R"(
      SELECT ddlrepl.has_brought($3, $1, $2, $4), approved, override_sql IS NULL, override_sql, decided_by
      FROM (SELECT) one LEFT JOIN ddlrepl.decisions
        ON event_id = $1 AND (origin = $2 OR origin = '' AND (SELECT count(*) = 1 FROM ddlrepl.followers))
      ORDER BY origin DESC)",
                 {std::to_string(event.id), event.origin, place_.follower.name, row_.text("happened_at")})
            .at(0);
    if (found[0] == "t") arrival.history.subscriptions = {place_.follower.name};
    if (!found[1].empty())
      arrival.decision = {.kind = found[1] == "t"   ? Kind::approve
                                  : found[2] == "t" ? Kind::skip
                                                    : Kind::override,
                          .sql = found[3],
                          .by = found[4]};
  }

  void record_untranslated(const core::Translation& translation) {
    for (const auto* list : {&translation.unlisted, &translation.listed})
      for (const core::Untranslated& object : *list)
        place_.target.tell(
            "DELETE FROM ddlrepl.follower_untranslated WHERE follower = $1 AND kind = $2 AND identity = $3",
            {place_.follower.id, object.kind, object.identity});
    for (const core::Untranslated& object : translation.listed)
      place_.target.tell("INSERT INTO ddlrepl.follower_untranslated VALUES ($1, $2, $3, $4, $5)",
                         {place_.follower.id, object.kind, object.identity, object.reason, object.source});
  }

  Workbench& bench_;
  Workplace& place_;
  const BridgeRow& row_;
  std::optional<EventName>& current_;
  std::optional<Runner> runner_;
  bool changes_tables_ = false;
};

}  // namespace

void Replay::take(const BridgeRow& row) {
  core::Event event = row.event();
  FollowerTarget target(bench_, row, current_);
  core::replay(event, target);
  if (current_) bench_.place.target.settle();
  current_.reset();
}

void Replay::end_transaction() {
  Session& target = bench_.place.target;
  bench_.writer.finish();
  bench_.writer.pass_over_extensions(false);
  target.use_plans(Session::Plans::ordinary);
  bench_.window.close(false);
  bench_.batches = {};
  for (const auto& [table, event] : std::exchange(bench_.doubted_tables, {})) {
    target.settle();
    current_ = event;
    require_current_values(bench_.place, table);
  }
  current_.reset();
}

Problem explain(Problem problem, const EventName& event) {
  const std::string id = std::to_string(event.id);
  problem.detail += (problem.detail.empty() ? "" : "\n") + ("The follower was replaying " + event.summary + '.');
  if (problem.sqlstate == "55P03" || problem.sqlstate == "40P01") {
    problem.hint = "Replay waits at most two seconds for a lock, and retries by itself.";
    return problem;
  }
  if (problem.sqlstate == "2BP01" && problem.hint.find("CASCADE") != std::string::npos)
    problem.hint = "Drop or change those objects yourself, or have them dropped too with ddlrepl.approve(" + id + ").";
  if (problem.sqlstate == "42501" && (problem.text + problem.hint).find("superuser") != std::string::npos)
    problem.hint = "It takes a superuser.  Do it in the service's own way, or leave the object out with --ignore.";
  else if (problem.sqlstate == "42501")
    problem.hint =
        "Give the statement's author that privilege here, or map it to the follower's role with --map-role.  What "
        "belongs to the service has to be changed in its own way.";
  if (problem.sqlstate == "0A000" && problem.hint.empty() && problem.text.find("alter type") != std::string::npos)
    problem.hint = "Drop the view or rule, and create it again afterwards.";
  if (problem.hint.empty()) problem.hint = "Fix the cause on this subscriber.";
  problem.hint += "  The follower then retries by itself.  To get past the event instead, call ddlrepl.skip(" + id +
                  ") or ddlrepl.override(" + id + ", sql).";
  return problem;
}

}  // namespace ddlrepl::cli::follow
