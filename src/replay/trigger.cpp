#include "replay/trigger.hpp"

#include "pg/bridge.hpp"
#include "pg/extension.hpp"
#include "replay/execute.hpp"
#include "replay/failures.hpp"
#include "replay/forward.hpp"
#include "replay/heartbeat.hpp"
#include "replay/ledger.hpp"
#include "replay/verify.hpp"
#include "replay/window.hpp"

extern "C" {
#include "commands/trigger.h"
#include "replication/logicalworker.h"
#include "replication/slot.h"
#include "replication/worker_internal.h"
#include "utils/catcache.h"
#include "utils/guc.h"
#include "utils/timestamp.h"
}

namespace ddlrepl::replay {
namespace {

int lock_timeout = 2000;

// Roles belong to the cluster, so between two of its databases the statement has had its effect already.
bool comes_from_this_cluster(const core::Context& context) {
  if (context.cluster != pg::system_identifier()) return false;
  const ReplicationSlot* slot = PG(SearchNamedReplicationSlot(my_subscription().slotname, true));
  return slot != nullptr && slot->active_pid != 0;  // a physical copy has the identifier, but not the slot
}

// The parts of the event that are for this subscription.
std::vector<int> my_parts(const core::Context& context) {
  const core::Strings publications = publications_of(my_subscription());
  if (!context.cluster.empty() && comes_from_this_cluster(context)) return {};
  if (core::overlap(context.publications, publications)) return {kWhole};
  std::vector<int> parts;
  for (std::size_t i = 0; i < context.parts.size(); i++)
    if (core::overlap(context.parts[i].publications, publications)) parts.push_back(static_cast<int>(i) + 1);
  return parts;
}

std::vector<core::Command> steps_of(const core::Event& event, const std::vector<int>& parts) {
  std::vector<core::Command> steps;
  for (int part : parts) {
    const auto& more = part == kWhole ? event.context.steps : event.context.parts.at(part - 1).steps;
    steps.insert(steps.end(), more.begin(), more.end());
    if (part == kWhole && more.empty() && !event.is_bookkeeping()) steps.push_back({event.ddl_text});
  }
  return steps;
}

class Arrival {
 public:
  Arrival(core::Event& event, const TriggerData& trigger) : event_(event), trigger_(trigger) {}

  void handle() {
    // Held until the event is in the log, so that two subscriptions cannot both find it missing.
    const pg::BriefLock claim(pg::own_relation("replay_log"), static_cast<uint32>(event_.id));
    const History history = history_of(event_);
    decision_ = decision_for(event_);
    const bool seen = core::contains(history.subscriptions, my_subscription().name);
    if (!read()) return seen ? void() : log(run_without_context(), {kWhole});

    const bool own = event_.origin == pg::origin();
    if (!decision_ && (history.other_time || (own && !pg::has_event(event_))))
      pg::fail({.sqlstate = ERRCODE_DUPLICATE_OBJECT,
                .text = "two nodes call themselves " + pg::quoted(event_.origin),
                .hint = "One is a file-level copy of the other.  On the copy, run UPDATE ddlrepl.node SET seed = "
                        "gen_random_uuid()."});
    if (seen) return;
    std::vector<int> parts = my_parts(event_.context);
    if (parts.empty()) return log("ignored", {});
    if (own && pg::has_event(event_)) return log("duplicate", {});
    const auto done = [&](int part) { return history.parts.count(kWhole) + history.parts.count(part) > 0; };
    parts.erase(std::remove_if(parts.begin(), parts.end(), done), parts.end());

    pg::Settings settings;
    settings.force("lock_timeout", std::to_string(lock_timeout));
    replay(parts, history);
    log(parts.empty() ? "duplicate" : outcome(), parts);
  }

 private:
  // False if the event is malformed, and the DBA has said what to do about it.
  bool read() {
    try {
      event_.context = pg::read_context(trigger_.tg_trigtuple, RelationGetDescr(trigger_.tg_relation));
      return true;
    } catch (const pg::Error& error) {
      const int code = error.data().sqlerrcode;
      if (!decision_ || (code != ERRCODE_INVALID_PARAMETER_VALUE && code != ERRCODE_FEATURE_NOT_SUPPORTED &&
                         code != ERRCODE_PROGRAM_LIMIT_EXCEEDED))
        throw;
      return false;
    }
  }

  const char* run_without_context() {
    if (decision_->sql) {
      event_.happened_at = event_.context.transaction_start = GetCurrentTimestamp();
      Copies copies;
      Execution(event_, copies).run({{*decision_->sql}}, Trust::dba);
      copies.restart();
    }
    return outcome();
  }

  const char* outcome() const { return !decision_ ? "applied" : decision_->sql ? "overridden" : "skipped"; }

  void log(const char* outcome, const std::vector<int>& parts) const {
    log_event(event_, outcome, parts, began_, parts.empty() ? std::nullopt : decision_);
  }

  void keep(Forward& forward, const Tables& tables, const Copies& copies,
            const std::optional<std::vector<core::Command>>& steps) const {
    const auto context = forward.wanted() ? std::optional(forward.context(tables, copies, steps)) : std::nullopt;
    pg::keep_event(event_, trigger_.tg_trigtuple, context ? &*context : nullptr);
  }

  void replay(const std::vector<int>& parts, const History& history) {
    const core::Context& context = event_.context;
    Copies copies;
    Tables tables(context, copies, history.subscriptions);
    Forward forward(event_);
    std::optional<std::vector<core::Command>> instead;  // what ran, unless that is the whole statement
    const bool whole = parts == std::vector<int>{kWhole} && !decision_;
    if (!whole) instead = decision_ ? std::vector<core::Command>() : steps_of(event_, parts);
    if (context.phase == core::Phase::close) close_window();
    if (context.phase == core::Phase::script) {
      if (whole) keep(forward, tables, copies, instead);  // ahead of the script's rows, as on the publisher
      ignore_extension_rows();
    }

    tables.before_statement();
    if (!parts.empty() && (!decision_ || decision_->sql)) {
      Execution execution(event_, copies);
      execution.create_schemas();
      execution.run(tables.definitions(), Trust::derived);
      if (decision_) {
        execution.run({{*decision_->sql, language_of_override()}}, Trust::dba);
        instead = execution.ddl_run();
      } else if (!tables.statement_is_moot()) {
        run(execution, steps_of(event_, parts), whole);
      }
    }
    tables.after_statement(!decision_ && !parts.empty());
    copies.restart();
    if (!parts.empty()) keep(forward, tables, copies, instead);
  }

  core::Language language_of_override() const {
    return event_.dialect == core::Dialect::tds ? core::Language::tsql_batch : core::Language::postgres;
  }

  void run(Execution& execution, const std::vector<core::Command>& steps, bool whole) const {
    if (whole) check_schemas(event_);
    execution.run(steps, whole ? Trust::original : Trust::derived);
    execution.set_sequences();
    if (!whole || event_.is_bookkeeping()) return check_extensions(event_.context);
    check_created(event_.context, execution.created());
    check_extensions(event_.context);
  }

  core::Event& event_;
  const TriggerData& trigger_;
  std::optional<Decision> decision_;
  TimestampTz began_ = GetCurrentTimestamp();
};

void explain(pg::Error& error, const core::Event& event) {
  const int code = error.data().sqlerrcode;
  const std::string id = std::to_string(event.id);
  std::string hint = pg::str(error.data().hint);
  if (code == ERRCODE_LOCK_NOT_AVAILABLE || code == ERRCODE_T_R_DEADLOCK_DETECTED) {
    hint = "Replay waits at most ddlrepl.lock_timeout for a lock, and retries by itself.";
    error.end_process();  // an ERROR would set off disable_on_error
  } else if (ERRCODE_TO_CATEGORY(code) != ERRCODE_OPERATOR_INTERVENTION) {
    const bool missing = code == ERRCODE_UNDEFINED_OBJECT || code == ERRCODE_UNDEFINED_SCHEMA ||
                         code == ERRCODE_UNDEFINED_TABLE || code == ERRCODE_UNDEFINED_FUNCTION ||
                         code == ERRCODE_UNDEFINED_FILE;
    if (hint.empty()) hint = missing ? "Create or install it on this subscriber." : "Fix the cause on this subscriber.";
    hint += "  The subscription then retries by itself.  To get past the event instead, call ddlrepl.skip(" + id +
            ") or ddlrepl.override(" + id + ", sql).";
  }
  if (!hint.empty()) error.set_hint(hint);
  error.add_context("replaying " + event.summary());
}

// The server's catalog caches keep what they have failed to find about dropped objects, and a worker lives long.
void trim_caches() {
  constexpr unsigned kEventsBetween = 2000;
  static unsigned events = 0;
  if (++events % kEventsBetween == 0) PG(ResetCatalogCaches());
}

void note_bridge_in_use() {
  const Oid subscription = my_subscription().oid;
  if (following(subscription, pg::bridge_table()).position == kAwaited)
    set_following(subscription, pg::bridge_table(), kReady);
}

}  // namespace

void initialize() {
  DefineCustomIntVariable("ddlrepl.lock_timeout", "How long replay waits for a lock before it lets go and retries.",
                          "Zero waits for ever.", &lock_timeout, lock_timeout, 0, INT_MAX, PGC_SUSET, GUC_UNIT_MS,
                          nullptr, nullptr, nullptr);
  record_row_failures();
}

SQL_FUNCTION(ddlrepl_replay) {
  const auto* trigger = CALLED_AS_TRIGGER(fcinfo) ? reinterpret_cast<TriggerData*>(fcinfo->context) : nullptr;
  if (trigger == nullptr || !TRIGGER_FIRED_FOR_ROW(trigger->tg_event) || !TRIGGER_FIRED_BY_INSERT(trigger->tg_event) ||
      RelationGetRelid(trigger->tg_relation) != pg::bridge_table() || pg::OwnWork::active())
    pg::fail({.sqlstate = ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED,
              .text = "ddlrepl.replay is for rows that arrive in ddlrepl.ddl_events"});
  const pg::Scratch scratch;
  TupleDesc columns = RelationGetDescr(trigger->tg_relation);
  core::Event event = pg::read_event(trigger->tg_trigtuple, columns);
  if (!IsLogicalWorker()) {  // a restore: history is checked and kept, and never replayed
    pg::read_context(trigger->tg_trigtuple, columns);
    return PointerGetDatum(trigger->tg_trigtuple);
  }
  if (OidIsValid(MyLogicalRepWorker->relid)) return PointerGetDatum(nullptr);  // an initial copy: history again

  try {
    const Heartbeat heartbeat;
    trim_caches();
    note_bridge_in_use();
    Arrival(event, *trigger).handle();
    PG(CommandCounterIncrement());
  } catch (pg::Error& error) {
    explain(error, event);
    record_failure(&event, error.data());
    throw;
  }
  record_success(event);
  return PointerGetDatum(nullptr);  // the row has been stored, if it is to be kept
}

}  // namespace ddlrepl::replay
