#include "cli/follow/runner.hpp"

#include <algorithm>

#include "cli/follow/computed_values.hpp"
#include "cli/follow/extensions.hpp"
#include "cli/follow/needed_objects.hpp"
#include "cli/follow/role_statements.hpp"
#include "cli/follow/table_upkeep.hpp"
#include "core/index_comments.hpp"
#include "core/json.hpp"

namespace ddlrepl::cli::follow {
namespace {

bool would_lose_index_comments(const core::Event& event, Session& target) {
  const auto* change = event.context.as<core::SchemaChange>();
  return change != nullptr && change->outcome && event.command_tag.starts_with("ALTER T") &&
         change->outcome->server_major < core::kFirstMajorWithoutCopiedComments &&
         target.major() >= core::kFirstMajorWithoutCopiedComments && SqlWords(event.ddl_text).has("type");
}

void with_copied_index_comments(Session& target, const std::function<void()>& change_types) {
  const Strings older = target.column(core::kCommentsForPartitionIndexes, {"true"});
  change_types();
  for (const ResultRow& index : target.ask(core::kCommentsForPartitionIndexes, {"true"}))
    if (!core::contains(older, index[0])) target.queue(index[1]);
}

namespace step = core::step;

}  // namespace

Runner::Runner(Workbench& bench, const core::Event& sent, bool is_checked)
    : bench_(bench),
      place_(bench.place),
      event_(place_.names.event(sent)),
      is_checked_(is_checked),
      tables_(place_, bench.window, event_),
      execution_(place_, bench.settings, sent, event_) {}

void Runner::run(const core::ReplayPlan& plan) {
  for (const core::Step& next : plan.steps) std::visit([&](const auto& step) { run(step); }, next);
}

void Runner::run(const step::CloseWindow& step) {
  bench_.writer.pass_over_extensions(false);
  bench_.window.close(step.approved);
}

void Runner::run(const step::IgnoreExtensionRows&) { bench_.writer.pass_over_extensions(true); }

void Runner::run(const step::PrepareTables& step) { tables_.before_statement(step.approved); }

void Runner::run(const step::CreateEnteringTables&) {
  execution_.create_schemas();
  if (const std::vector<core::Command> definitions = tables_.definitions(); !definitions.empty())
    execution_.run(definitions, core::Trust::derived);
}

void Runner::run(const step::DefineObject&) {
  const auto& update = std::get<core::TableUpdate>(event_.context.body);
  const std::function<void()> create = [&] { execution_.run(update.steps, core::Trust::derived); };
  place_.authors.get_ready(event_.role_name);
  provide_object(place_.target, update.defines.value(), update.steps.empty() ? nullptr : create);
}

void Runner::run(const step::CheckSchemas&) {
  execution_.require_objects();
  outcome_.emplace(place_, event_);
}

void Runner::run(const step::Run& step) {
  if (step.commands.empty()) return;
  const auto* roles = step.trust == core::Trust::original ? event_.context.as<core::RoleChange>() : nullptr;
  std::vector<core::Command> commands = step.commands;
  if (roles != nullptr && roles->steps_without_grantors && place_.target.major() < core::kFirstMajorWithGrantors) {
    commands.clear();
    for (const std::string& sql : *roles->steps_without_grantors) commands.push_back({sql, core::Language::qualified});
  }
  const auto run_commands = [&] { execution_.run(commands, step.trust, step.may_lose_own_objects); };
  would_lose_index_comments(event_, place_.target) ? with_copied_index_comments(place_.target, run_commands)
                                                   : run_commands();
  if (std::ranges::any_of(commands, [](const core::Command& command) { return SqlWords(command.sql).has("drop"); }))
    forget_dropped_objects(place_);
  if (event_.command_tag.ends_with(" EXTENSION")) place_.names = place_.read_names();
}

void Runner::run(const step::SetSequences&) {
  for (const core::Sequence& sequence : std::get<core::SequencePositions>(event_.context.body).sequences) {
    const Problem missing{.text = "sequence " + in_quotes(sequence.name.text()) + " does not exist on this subscriber",
                          .hint = "Create the sequence."};
    if (sequence.name.schema == "ddlrepl") stop(missing);
    place_.target.tell(
        "SELECT setval(oid, $2, $3) FROM to_regclass($1) oid WHERE oid IS NOT NULL",
        {quoted_name(sequence.name), std::to_string(sequence.last_value), sequence.is_called ? "true" : "false"},
        {.rows = 1, .otherwise = std::make_shared<Problem>(missing)});
  }
}

void Runner::run(const step::CheckCreated&) { outcome_.value().respell_names(); }

void Runner::run(const step::CheckOutcome&) {
  outcome_.value().compare();
  if (const auto& digest = std::get<core::SchemaChange>(event_.context.body).view_digest) verify(place_, *digest);
}

void Runner::run(const step::CheckExtensions&) { require_versions(place_.target, event_.context.extensions()); }

void Runner::run(const step::SettleTables& step) {
  const auto create = [&](const std::vector<core::Command>& commands) {
    execution_.run(commands, core::Trust::derived);
  };
  tables_.after_statement(step.check_definitions ? Creator(create) : nullptr);
  if (is_checked_ && !event_.context.translation) check_generated_columns();
}

void Runner::check_generated_columns() {
  Strings tables = outcome_ ? outcome_->generating_tables() : Strings();
  for (const core::TableChange& change : event_.context.tables())
    if (const auto table = change.join == core::Join::unchanged ? std::nullopt : find_table(place_, change.name);
        table && (table->is_partitioned || !change.entering.empty()))
      tables.push_back(table->oid);
  Strings doubted = tables_outdated_by(place_, event_.command_tag);
  if (outcome_) core::add_all(doubted, tables_generated_by(place_, outcome_->functions()));
  for (const std::string& table : doubted) bench_.doubted_tables.emplace(table, name_of(event_));
  core::add_all(tables, doubted);  // A new body may rely on a locale.
  require_reliable_columns(place_, tables, event_.command_tag);
  if (event_.command_tag != "GRANT") require_same_locales(place_, tables);
}

void Runner::run(const step::StoreTableRows&) {
  const auto& rows = std::get<core::TableRows>(event_.context.body);
  try {
    std::optional<std::string> batch = bench_.batches.take(rows);
    if (!batch || bench_.window.passes_over_rows()) return;
    const auto text = std::make_shared<std::string>(std::move(*batch));
    const core::CopyValues values = core::split_copy_text(*text, rows.columns.size());
    bench_.writer.insert({.name = rows.table, .columns = rows.columns}, values.values, values.rows, text);
  } catch (const core::Malformed& error) {
    stop({.text = "cannot read the rows of table " + in_quotes(rows.table.text()) + ": " + error.what()});
  }
}

void Runner::run(const step::CheckValues&) {
  for (const core::Checksum& checksum : std::get<core::RowsEnd>(event_.context.body).checksums)
    verify(place_, checksum);
}

void Runner::run(const step::ChangeDatabase&) { change_database(place_, event_); }

void Runner::run(const step::StopForRule&) {
  stop({.text =
            "the statement is only about objects that --ignore leaves out, but the rows of other tables depend on it"});
}

}  // namespace ddlrepl::cli::follow
