#include "replay/runner.hpp"

#include "capture/bringing.hpp"
#include "catalog/outbox.hpp"
#include "catalog/role_changes.hpp"
#include "dialect/dialect.hpp"
#include "replay/database.hpp"
#include "replay/default_path.hpp"
#include "replay/index_queue.hpp"
#include "replay/present_roles.hpp"
#include "replay/rules.hpp"
#include "replay/verify.hpp"
#include "rows/checksum.hpp"
#include "rows/chunks.hpp"
#include "rows/views.hpp"
#include "statements/repack.hpp"
#include "store/bridge.hpp"
#include "subscription/resent.hpp"
#include "subscription/table_rows.hpp"
#include "subscription/view_rows.hpp"
#include "subscription/window.hpp"

namespace ddlrepl::replay {

namespace step = core::step;

namespace {

std::vector<core::Command> commands_for_this_version(const core::Event& event, const step::Run& step) {
  const auto* change = step.trust == Trust::original ? event.context.as<core::RoleChange>() : nullptr;
  if (change == nullptr || !change->steps_without_grantors || pg::compat::kMajor >= core::kFirstMajorWithGrantors)
    return step.commands;
  return catalog::qualified_steps(*change->steps_without_grantors);
}

}  // namespace

Runner::Runner(const core::Event& event, HeapTuple row, core::Strings also_delivered_by)
    : event_(event), row_(row), tables_(event.context, copies_, std::move(also_delivered_by)), forward_(event) {
  const auto* roles = event.context.as<core::RoleChange>();
  if (roles != nullptr && roles->reconciles) {
    adapted_.emplace(event).role_name = pg::role_name(subscription::my_subscription().owner);
    return;
  }
  if (mappings_.empty() && skipped_.empty()) return;
  mappings_.apply(adapted_.emplace(event));
  skipped_.remove_from(*adapted_);
}

void Runner::run(const core::ReplayPlan& plan) {
  dialect::current().note_event(event_);
  for (const core::Step& next : plan.steps) std::visit([&](const auto& step) { run(step); }, next);
}

Execution& Runner::execution() {
  const auto editor = [this](Node* tree, const core::Command&) { return edit(tree); };
  return execution_ ? *execution_ : execution_.emplace(as_meant_here(), copies_, editor);
}

bool Runner::edit(Node* tree) {
  if (event_.dialect == core::Dialect::postgres) name_current_role(tree, event_.role_name);
  if (!mappings_.apply(tree) || !skipped_.remove_from(tree, event_)) return false;
  if (event_.context.as<core::RoleChange>() != nullptr && event_.dialect == core::Dialect::postgres)
    return fit_to_present_roles(tree, event_, is_approved_);
  const auto* index = may_queue_index_ ? AS(IndexStmt, tree) : nullptr;
  if (index == nullptr) return true;
  has_queued_index_ = queue_index(event_, index, mappings_);
  if (!has_queued_index_) settle_indexes(event_, true);
  return !has_queued_index_;
}

void Runner::run(const step::RefuseSharedOrigin&) {
  pg::fail({.sqlstate = ERRCODE_DUPLICATE_OBJECT,
            .text = "two nodes call themselves " + pg::quoted(event_.origin),
            .hint = "One is a file-level copy of the other.  On the copy, run UPDATE ddlrepl.node SET seed = "
                    "gen_random_uuid()."});
}

void Runner::run(const step::CloseWindow& step) {
  subscription::check_arrived_rows(step.approved);
  subscription::close_window();
}

void Runner::run(const step::IgnoreExtensionRows&) { subscription::ignore_extension_rows(); }

void Runner::run(const step::PrepareTables& step) { tables_.before_statement(step.approved); }

void Runner::run(const step::CreateEnteringTables&) {
  execution().create_schemas();
  execution().run(tables_.definitions(), Trust::derived);
}

void Runner::run(const step::DefineObject&) {
  if (is_already_defined(std::get<core::TableUpdate>(event_.context.body))) return;
  execution().run(event_.context.steps(), Trust::derived);
}

void Runner::run(const step::CheckSchemas&) { check_schemas(event_); }

void Runner::run(const step::Run& step) {
  std::optional<OrdinaryDefaultPath> for_scripts;
  if (event_.command_tag.ends_with(" EXTENSION")) for_scripts.emplace();
  if (step.may_lose_own_objects) execution().allow_loss_of_own_objects();
  execution().set_observer(forward_.observer());
  // The dialect's connection runs the text as it is: it maps no names, leaves nothing out, and splits nothing for a
  // cascade.
  may_queue_index_ = step.may_queue_index;
  const bool needs_worker = adapted_ || may_queue_index_ || step.may_lose_own_objects || forward_.observer() != nullptr;
  ran_apart_ = dialect::current().run_apart(as_meant_here(), step, needs_worker, [this] { copies_.stop_all(); });
  is_approved_ = step.may_lose_own_objects;
  const catalog::OwnRoleChanges role_changes;  // In a cascade the event itself is passed on.
  if (!ran_apart_) execution().run(commands_for_this_version(event_, step), step.trust);
  role_changes.take_as_sent();
  execution().set_observer(nullptr);
  if (forward_.wanted()) commands_run_ = step.trust == Trust::dba ? execution().ddl_run() : step.commands;
}

void Runner::run(const step::StopForRule& step) { stop_for_rule(event_, step.verdict); }

void Runner::run(const step::FollowSkippedObjects& step) {
  skipped_.follow(event_, step.rule, execution_ ? execution_->created() : std::vector<ObjectAddress>());
  if (adapted_) skipped_.remove_from(*adapted_);
}

void Runner::run(const step::SettleIndexes& step) { settle_indexes(event_, step.as_sent); }

void Runner::run(const step::SetSequences&) {
  execution().set_sequences(std::get<core::SequencePositions>(event_.context.body));
}

void Runner::run(const step::CheckCreated&) {
  if (!ran_apart_ && !has_queued_index_) check_created(as_meant_here().context, execution().created());
}

void Runner::run(const step::CheckOutcome&) {
  if (const auto& change = std::get<core::SchemaChange>(event_.context.body); change.view_digest && !change.filled_view)
    rows::verify(*change.view_digest);
  if (!ran_apart_ && !has_queued_index_) execution().outcome().check(event_, mappings_);
}

void Runner::run(const step::CheckExtensions&) { check_extensions(event_.context); }

void Runner::run(const step::SettleTables& step) { tables_.after_statement(step.check_definitions); }

void Runner::run(const step::SettleTools&) {
  const Oid mine = subscription::my_subscription().oid;
  for (const core::TableChange& table : event_.context.tables()) {
    if (table.name.schema == "cron") subscription::suspend_arriving_jobs(mine);
    if (const Oid working =
            statements::is_working_table_of_repack(table.name) ? pg::find_relation(table.name) : InvalidOid)
      subscription::set_following(mine, working, {});
  }
}

void Runner::run(const step::RestartCopies&) { copies_.restart(); }

void Runner::run(const step::CheckForeignKeys& step) {
  if (execution_) execution_->foreign_keys().check(execution_->created(), step.approved);
}

void Runner::run(const step::Keep& step) {
  if (!forward_.wanted()) return store::keep_event(event_, row_, nullptr);
  if (execution_) capture::bring_needs_of(execution_->created(), *catalog::publications());
  const core::Event onward =
      forward_.event(tables_, copies_, step.as_whole ? std::nullopt : std::optional(commands_run_));
  store::keep_event(event_, row_, &onward);
}

void Runner::run(const step::AwaitViewRows&) {
  subscription::await_view_rows(std::get<core::SchemaChange>(event_.context.body).filled_view.value());
}

void Runner::run(const step::StoreViewRows&) {
  const Oid view = subscription::store_view_rows(std::get<core::ViewRows>(event_.context.body));
  if (!OidIsValid(view) || !forward_.wanted() || !subscription::passes_view_rows_on()) return;
  run(step::Keep{.as_whole = true});
  rows::discard_event(event_);
}

// This node's own publications have other filters and columns, so it sends the rows anew once they are all here.
void Runner::run(const step::StoreTableRows&) {
  for (Oid table : subscription::store_table_rows(std::get<core::TableRows>(event_.context.body)))
    subscription::when_window_closes([table, outlets = forward_.outlet_names()] {
      rows::send_table_rows(table, outlets, *catalog::publications());
    });
}

void Runner::run(const step::CheckValues&) {
  subscription::verify_checksums(std::get<core::RowsEnd>(event_.context.body));
}

void Runner::run(const step::ChangeDatabase&) { change_database(as_meant_here(), mappings_); }

}  // namespace ddlrepl::replay
