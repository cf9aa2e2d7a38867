#include "core/replay_plan.hpp"

#include <algorithm>

#include "core/copies.hpp"
#include "core/projection.hpp"

namespace ddlrepl::core {
namespace {

// The parts of the event that are addressed to the subscription.
std::vector<int> parts_for(const Context& context, const Arrival& arrival) {
  if (arrival.from_this_cluster) return {};  // Roles belong to the cluster, so the statement has had its effect.
  // Version 1.0 sends the update of ddlrepl itself, but each node is updated by its own DBA.
  if (context.extensions().by_name.contains("ddlrepl")) return {};
  if (overlap(context.publications, arrival.publications)) return {kWhole};
  std::vector<int> parts;
  for (std::size_t i = 0; i < context.parts.size(); i++)
    if (overlap(context.parts[i].publications, arrival.publications)) parts.push_back(static_cast<int>(i) + 1);
  return parts;
}

std::vector<Command> commands_of(const Event& event, const std::vector<int>& parts) {
  std::vector<Command> commands;
  for (int part : parts) {
    const auto& more = part == kWhole ? event.context.steps() : event.context.parts.at(part - 1).steps;
    commands.insert(commands.end(), more.begin(), more.end());
    if (part == kWhole && more.empty() && !event.is_bookkeeping()) commands.push_back({event.ddl_text});
  }
  return commands;
}

bool decided(const Arrival& arrival, Decision::Kind kind) { return arrival.decision && arrival.decision->kind == kind; }

bool is_replaced(const Arrival& arrival) { return arrival.decision && arrival.decision->replaces_event(); }

// Approving an event that a rule has stopped does not accept what nobody has been told of yet.
bool accepts_any_outcome(const Arrival& arrival) {
  return arrival.decision && arrival.decision->kind == Decision::Kind::approve && arrival.decision->rule == 0;
}

bool brings_rows(const Context& context, const Arrival& arrival) {
  return context.as<ScriptStart>() != nullptr || std::ranges::any_of(context.tables(), [&](const TableChange& table) {
           return overlap(table.covered_by, arrival.publications) && (table.join != Join::unchanged || table.resent);
         });
}

// A decision about this one event goes before any rule.
Verdict verdict_on(const Event& event, const Arrival& arrival) {
  if (arrival.decision || event.is_bookkeeping()) return {};
  Verdict verdict = arrival.objects_skipped_by != 0 ? Verdict{Verdict::Kind::skip, arrival.objects_skipped_by}
                                                    : judge(event, arrival.rules);
  if (verdict.kind == Verdict::Kind::skip && (arrival.reshapes_followed_table || brings_rows(event.context, arrival)))
    verdict.kind = Verdict::Kind::stop_for_rows;
  return verdict;
}

const char* outcome_of(const Arrival& arrival) {
  if (decided(arrival, Decision::Kind::approve)) return "approved";
  if (decided(arrival, Decision::Kind::skip)) return "skipped";
  return decided(arrival, Decision::Kind::override) ? "overridden" : "applied";
}

step::Run run_override(const Decision& decision, Language language) {
  return {.commands = {{decision.sql, language}}, .trust = Trust::dba};
}

ReplayPlan plan_unreadable(const Arrival& arrival) {
  ReplayPlan plan{.outcome = outcome_of(arrival), .parts = {kWhole}};
  if (arrival.decision && arrival.decision->kind == Decision::Kind::override)
    plan.steps = {run_override(*arrival.decision, Language::postgres), step::RestartCopies{}};
  return plan;
}

// The steps that run the event's own commands and check them.
void add_statement(const Event& event, const Arrival& arrival, const std::vector<int>& parts,
                   std::vector<Step>& steps) {
  const Context& context = event.context;
  const bool whole = parts == std::vector<int>{kWhole};
  if (const auto* update = context.as<TableUpdate>(); whole && update != nullptr && update->defines)
    return void(steps.emplace_back(step::DefineObject{}));
  const bool checked = whole && context.as<SchemaChange>() != nullptr;
  if (checked) steps.emplace_back(step::CheckSchemas{});
  steps.emplace_back(step::Run{.commands = commands_of(event, parts),
                               .trust = whole ? Trust::original : Trust::derived,
                               .may_lose_own_objects = accepts_any_outcome(arrival),
                               .may_queue_index = checked && arrival.may_queue_index});
  if (arrival.has_skipped_objects) steps.emplace_back(step::FollowSkippedObjects{0});
  if (context.as<SequencePositions>() != nullptr) steps.emplace_back(step::SetSequences{});
  if (checked) steps.emplace_back(step::CheckCreated{});
  if (checked && !accepts_any_outcome(arrival)) steps.emplace_back(step::CheckOutcome{});
  if (!context.extensions().by_name.empty()) steps.emplace_back(step::CheckExtensions{});
  if (checked && context.as<SchemaChange>()->filled_view) steps.emplace_back(step::AwaitViewRows{});
  if (const auto* end = context.as<RowsEnd>(); end != nullptr && !end->checksums.empty() && !arrival.decision)
    steps.emplace_back(step::CheckValues{});
}

// With no parts, another subscription has run the statement, and only this one's tables are left to deal with.
std::vector<Step> steps_for(const Event& event, const Arrival& arrival, const std::vector<int>& parts,
                            std::int64_t skipping_rule) {
  const Context& context = event.context;
  const bool skipped = skipping_rule != 0 || decided(arrival, Decision::Kind::skip);
  const bool as_sent = !skipped && !is_replaced(arrival);
  const bool whole = as_sent && parts == std::vector<int>{kWhole};
  std::vector<Step> steps;
  if (context.as<RowsEnd>() != nullptr || context.as<ScriptEnd>() != nullptr)
    steps.emplace_back(step::CloseWindow{accepts_any_outcome(arrival)});
  // In a cascade the event has to go ahead of the script's rows, as it did on the publisher.
  const bool kept_early = whole && context.as<ScriptStart>() != nullptr;
  if (kept_early) steps.emplace_back(step::Keep{.as_whole = true});
  if (context.as<ScriptStart>() != nullptr) steps.emplace_back(step::IgnoreExtensionRows{});

  if (arrival.has_queued_indexes && !(whole && arrival.may_queue_index) && !(skipped && context.tables().empty()))
    steps.emplace_back(step::SettleIndexes{.as_sent = as_sent && !parts.empty()});
  steps.emplace_back(step::PrepareTables{accepts_any_outcome(arrival)});
  if (skipping_rule != 0 || (!as_sent && arrival.has_skipped_objects))
    steps.emplace_back(step::FollowSkippedObjects{skipping_rule});
  if (whole && context.as<DatabaseChange>() != nullptr) {
    steps.emplace_back(step::ChangeDatabase{});
  } else if (!parts.empty() && !skipped) {
    steps.emplace_back(step::CreateEnteringTables{});
    if (arrival.decision && !as_sent)
      steps.emplace_back(
          run_override(*arrival.decision, event.dialect == Dialect::tds ? Language::tsql_batch : Language::postgres));
    else if (!arrival.moves_absent_table)
      add_statement(event, arrival, parts, steps);
  }
  steps.emplace_back(step::SettleTables{.check_definitions = as_sent && !parts.empty()});
  if (!context.tables().empty()) steps.emplace_back(step::SettleTools{});
  steps.emplace_back(step::RestartCopies{});
  steps.emplace_back(step::CheckForeignKeys{accepts_any_outcome(arrival)});
  if (!parts.empty() && !kept_early) steps.emplace_back(step::Keep{.as_whole = whole});
  return steps;
}

}  // namespace

ReplayPlan plan_replay(const Event& event, const Arrival& arrival) {
  const History& history = arrival.history;
  const bool logged = contains(history.subscriptions, arrival.subscription);
  if (!arrival.readable) return logged ? ReplayPlan{} : plan_unreadable(arrival);
  // These events are not logged: the worker that has run the statement takes the rows, and any other drops them.
  if (event.context.as<ViewRows>() != nullptr) return {.steps = {step::StoreViewRows{}}};
  if (event.context.as<TableRows>() != nullptr)
    return parts_for(event.context, arrival).empty() ? ReplayPlan{} : ReplayPlan{.steps = {step::StoreTableRows{}}};
  // A probe never stops a subscription.
  if (event.context.as<Probe>() != nullptr)
    return {.outcome = logged ? "" : parts_for(event.context, arrival).empty() ? "ignored" : "applied"};
  if (!is_replaced(arrival) && (history.other_time || (arrival.has_own_origin && !arrival.stored_here)))
    return {.steps = {step::RefuseSharedOrigin{}}};
  if (logged) return {};

  std::vector<int> parts = parts_for(event.context, arrival);
  if (parts.empty()) return {.outcome = "ignored"};
  if (arrival.stored_here) return {.outcome = "duplicate"};
  std::erase_if(parts, [&](int part) { return history.parts.contains(kWhole) || history.parts.contains(part); });
  if (parts.empty()) return {.steps = steps_for(event, arrival, parts, 0), .outcome = "duplicate"};

  const Verdict verdict = verdict_on(event, arrival);
  const bool skips = verdict.kind == Verdict::Kind::skip;
  if (!skips && verdict.kind != Verdict::Kind::run)
    return {.steps = {step::StopForRule{verdict}}, .rule = verdict.rule};
  return {.steps = steps_for(event, arrival, parts, verdict.rule),
          .outcome = skips ? "skipped" : outcome_of(arrival),
          .parts = parts,
          .rule = arrival.decision ? arrival.decision->rule : verdict.rule};
}

void replay(Event& event, Target& target) {
  static auto* const copies = new CopyCollector;  // A process reads one stream.
  recognize_copy(event);
  Arrival arrival = target.receive(event);
  Strings tokens;
  if (!event.copy_for.empty())
    for (const std::string& publication : arrival.publications) tokens.push_back(token_of(target.in_utf8(publication)));
  if (!copies->completes(event, tokens)) return;
  event = project(std::move(event), arrival.publications);
  if (event.context.translation) adopt_translation(event, arrival.owner);
  target.survey(event, arrival);
  const ReplayPlan plan = plan_replay(event, arrival);
  target.run(plan);
  if (!plan.outcome.empty()) target.record(event, arrival, plan);
}

}  // namespace ddlrepl::core
