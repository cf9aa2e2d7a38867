#include "replay/trigger.hpp"

#include "capture/filtered_rows.hpp"
#include "capture/truncation.hpp"
#include "pg/applied_rows.hpp"
#include "pg/background.hpp"
#include "pg/sql.hpp"
#include "replay/dropped_names.hpp"
#include "replay/generated_values.hpp"
#include "replay/index_queue.hpp"
#include "replay/ledger.hpp"
#include "replay/restoring.hpp"
#include "replay/rules.hpp"
#include "replay/runner.hpp"
#include "replay/translated.hpp"
#include "store/bridge.hpp"
#include "store/extension.hpp"
#include "store/untranslated.hpp"
#include "subscription/addressing.hpp"
#include "subscription/cures.hpp"
#include "subscription/failures.hpp"
#include "subscription/heartbeat.hpp"
#include "subscription/loaders.hpp"
#include "subscription/money.hpp"
#include "subscription/rare_columns.hpp"
#include "subscription/old_senders.hpp"
#include "subscription/streaming.hpp"
#include "subscription/value_styles.hpp"
#include "pg/compat_settings.hpp"

extern "C" {
#include "commands/trigger.h"
#include "pgstat.h"
#include "replication/logicalworker.h"
#include "replication/slot.h"
#include "replication/worker_internal.h"
#include "utils/catcache.h"
}

namespace ddlrepl::replay {
namespace {

int lock_timeout = 2000;

// Whether the event is about roles, and comes from another database of this cluster.
bool comes_from_this_cluster(const core::Context& context) {
  const auto* change = context.as<core::RoleChange>();
  if (change == nullptr || change->cluster != store::system_identifier()) return false;
  // A physical copy of the publisher has its identifier too, but not its slot.
  const ReplicationSlot* slot = PG(SearchNamedReplicationSlot(subscription::my_subscription().slotname, true));
  return slot != nullptr && slot->active_pid != 0;
}

// Returns false if the event is malformed and the DBA has said what to do about it.
bool read_context(core::Event& event, const TriggerData& trigger, bool decided) {
  try {
    event.context = store::read_context(trigger.tg_trigtuple, RelationGetDescr(trigger.tg_relation));
    return true;
  } catch (const pg::Error& error) {
    const int code = error.data().sqlerrcode;
    if (!decided || (code != ERRCODE_INVALID_PARAMETER_VALUE && code != ERRCODE_FEATURE_NOT_SUPPORTED &&
                     code != ERRCODE_PROGRAM_LIMIT_EXCEEDED))
      throw;
    event.happened_at = event.context.transaction_start = GetCurrentTimestamp();
    return false;
  }
}

class ApplyWorker : public core::Target {
 public:
  // `stopping_rule` is set if a rule stops the event.
  ApplyWorker(const TriggerData& trigger, int64 event_id, int64& stopping_rule)
      : trigger_(trigger), stopping_rule_(stopping_rule), claim_(store::own_relation("replay_log"), event_id) {}

  core::Arrival receive(core::Event& event) override {
    const Subscription& mine = subscription::my_subscription();
    const core::History history = identify(event);
    core::Arrival arrival{.subscription = mine.name,
                          .publications = subscription::publications_of(mine),
                          .history = history,
                          .decision = decision_for(event)};
    arrival.readable = read_context(event, trigger_, arrival.decision && arrival.decision->replaces_event());
    if (event.context.translation) arrival.owner = pg::role_name(mine.owner);
    return arrival;
  }

  std::string in_utf8(const std::string& name) const override { return pg::in_utf8(name); }

  void survey(const core::Event& event, core::Arrival& arrival) override {
    if (event.context.translation) check_takes_translation();
    arrival.has_own_origin = event.origin == store::origin();
    arrival.stored_here = arrival.has_own_origin && store::has_event(event);
    arrival.from_this_cluster = comes_from_this_cluster(event.context);
    const Runner& runner = runner_.emplace(event, trigger_.tg_trigtuple, arrival.history.subscriptions);
    arrival.moves_absent_table = runner.tables().moves_absent_table();
    arrival.rules = rules_for(arrival.subscription);
    arrival.has_skipped_objects = !runner.skipped().empty();
    arrival.objects_skipped_by = runner.skipped().rule_for(event);
    arrival.reshapes_followed_table =
        std::ranges::any_of(arrival.rules, &core::Rule::skips) && reshapes_followed_table(event);
    arrival.may_queue_index = may_queue_index(event);
    arrival.has_queued_indexes = has_queued_indexes();
    if (!arrival.decision || arrival.decision->rule != 0) checked_event_ = &event;
  }

  void run(const core::ReplayPlan& plan) override {
    if (!plan.steps.empty() && std::holds_alternative<core::step::StopForRule>(plan.steps.front()))
      stopping_rule_ = plan.rule;
    settings_.emplace().force("lock_timeout", std::to_string(lock_timeout));
    const GeneratedValues generated;
    runner_->run(plan);
    if (checked_event_ == nullptr) return;
    generated.check(*checked_event_);
    require_no_key_names(runner_->dropped(), *checked_event_);
  }

  void record(const core::Event& event, const core::Arrival& arrival, const core::ReplayPlan& plan) override {
    if (event.context.translation && !plan.parts.empty()) store::record_untranslated(*event.context.translation);
    subscription::note_event(plan.outcome != "ignored");
    log_event(event, plan, began_, arrival.decision, runner_->route());
  }

 private:
  const TriggerData& trigger_;
  int64& stopping_rule_;
  TimestampTz began_ = GetCurrentTimestamp();
  store::BriefLock claim_;  // It lasts until the event is in the log, so that two subscriptions cannot both miss it.
  const core::Event* checked_event_ = nullptr;  // null if the DBA has accepted whatever comes of it
  std::optional<Runner> runner_;
  std::optional<pg::Settings> settings_;
};

void explain(pg::Error& error, const core::Event& event) {
  const int code = error.data().sqlerrcode;
  const std::string id = std::to_string(event.id);
  std::string hint = pg::str(error.data().hint);
  if (code == ERRCODE_LOCK_NOT_AVAILABLE || code == ERRCODE_T_R_DEADLOCK_DETECTED) {
    hint = "Replay waits at most ddlrepl.lock_timeout for a lock, and retries by itself.";
    error.end_process();  // an ERROR would set off disable_on_error
  } else if (ERRCODE_TO_CATEGORY(code) != ERRCODE_OPERATOR_INTERVENTION) {
    if (std::string cure = subscription::cure_for_function(error.data()); !cure.empty()) hint = std::move(cure);
    if (code == ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST && hint.find("CASCADE") != std::string::npos)
      hint = "Drop or change those objects yourself, or have them dropped too with ddlrepl.approve(" + id + ").";
    if (hint.empty())
      hint = subscription::is_about_missing_object(error.data()) ? "Create or install it on this subscriber."
                                                                 : "Fix the cause on this subscriber.";
    hint += "  The subscription then retries by itself.";
    if (event.context.as<core::TableRows>() == nullptr)
      hint += "  To get past the event instead, call ddlrepl.skip(" + id + ") or ddlrepl.override(" + id + ", sql).";
  }
  if (!hint.empty()) error.set_hint(hint);
  error.add_context("replaying " + event.summary());
}

// The worker starts again and again, and takes the event once the extension has been updated.
void wait_for_update(const core::Event& event) {
  try {
    store::require_current();
  } catch (pg::Error& error) {
    error.set_hint(pg::str(error.data().hint) + "  The subscription then goes on by itself, and nothing is lost.");
    error.end_process();  // an ERROR would set off disable_on_error
    subscription::record_failure(event, error.data(), 0);
    throw;
  }
}

// The server's catalog caches keep what they have failed to find about dropped objects, and a worker lives long.
void trim_caches() {
  constexpr unsigned kEventsBetween = 2000;
  static unsigned events = 0;
  if (++events % kEventsBetween == 0) PG(ResetCatalogCaches());
}

// Shows the statement in pg_stat_activity, and so in ddlrepl.status, while it is replayed.
class Activity {
 public:
  explicit Activity(const core::Event& event) { pgstat_report_activity(STATE_RUNNING, event.ddl_text.c_str()); }
  ~Activity() { pgstat_report_activity(STATE_RUNNING, ""); }
  Activity(const Activity&) = delete;
};

}  // namespace

void initialize() {
  pg::compat::define_setting(DefineCustomIntVariable, "ddlrepl.lock_timeout",
                             "How long replay waits for a lock before it lets go and retries.", "Zero waits for ever.",
                             &lock_timeout, lock_timeout, 0, INT_MAX, PGC_SUSET, GUC_UNIT_MS, nullptr, nullptr,
                             nullptr);
  subscription::record_worker_failures();
  initialize_index_queue();
  initialize_restoring();
}

SQL_FUNCTION(ddlrepl_replay) {
  const auto* trigger = CALLED_AS_TRIGGER(fcinfo) ? reinterpret_cast<TriggerData*>(fcinfo->context) : nullptr;
  if (trigger == nullptr || !TRIGGER_FIRED_FOR_ROW(trigger->tg_event) || !TRIGGER_FIRED_BY_INSERT(trigger->tg_event) ||
      RelationGetRelid(trigger->tg_relation) != store::bridge_table() || pg::OwnWork::active())
    pg::fail({.sqlstate = ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED,
              .text = "ddlrepl.replay is for rows that arrive in ddlrepl.ddl_events"});
  const pg::Scratch scratch;
  TupleDesc columns = RelationGetDescr(trigger->tg_relation);
  core::Event event = store::read_event(trigger->tg_trigtuple, columns);
  if (!IsLogicalWorker()) {  // a restore: history is checked and kept, and never replayed
    store::read_context(trigger->tg_trigtuple, columns);
    return PointerGetDatum(trigger->tg_trigtuple);
  }
  if (OidIsValid(MyLogicalRepWorker->relid)) return PointerGetDatum(nullptr);  // an initial copy: history again

  wait_for_update(event);
  subscription::restart_if_streaming_is_unsafe();
  int64 stopping_rule = 0;
  try {
    subscription::require_safe_sender();
    if (const auto fault = subscription::find_misleading_setting()) pg::fail(*fault);
    const subscription::Heartbeat heartbeat;
    const Activity activity(event);
    XactReadOnly = false;  // The server applies rows whatever default_transaction_read_only says.
    pg::lift_transaction_timeout();
    pg::notice_row(store::bridge_table());
    subscription::add_loaders_at_commit();
    trim_caches();
    const subscription::MoneyCheck money;
    {
      ApplyWorker worker(*trigger, event.id, stopping_rule);
      core::replay(event, worker);
    }
    PG(CommandCounterIncrement());
    if (const auto fault = subscription::find_oids_sent_in_binary(subscription::my_subscription().oid))
      pg::fail(*fault);
    money.after_event();
    // This transaction may go on to truncate or update a new partition.
    capture::settle_truncation_triggers();
    capture::settle_filter_triggers();
  } catch (pg::Error& error) {
    explain(error, event);
    subscription::record_failure(event, error.data(), stopping_rule);
    throw;
  }
  subscription::record_success(event);
  return PointerGetDatum(nullptr);  // the row has been stored, if it is to be kept
}

}  // namespace ddlrepl::replay
