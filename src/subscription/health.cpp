#include "subscription/health.hpp"

#include "pg/compat_replication.hpp"
#include "pg/relations.hpp"
#include "pg/sql.hpp"
#include "store/extension.hpp"
#include "subscription/catching_up.hpp"
#include "subscription/failures.hpp"
#include "subscription/following.hpp"
#include "subscription/gaps.hpp"
#include "subscription/loaders.hpp"
#include "subscription/notes.hpp"
#include "subscription/records.hpp"
#include "subscription/slot_watch.hpp"
#include "subscription/unfindable_rows.hpp"

extern "C" {
#include "access/xlog.h"
#include "pgstat.h"
#include "replication/worker_internal.h"
#include "storage/proc.h"
}

namespace ddlrepl::subscription {
namespace {

using core::Failure;
using core::FailureKind;
using core::WorkerState;

constexpr const char* kSeeTheLog =
    "The server's log has the reason.  With ddlrepl in shared_preload_libraries, it is shown here.";

constexpr const char* kOnceLoaded =
    " once it has loaded ddlrepl, which the next event makes it do.  To send one, run SELECT ddlrepl.send_probe() on "
    "the publisher.";

struct Trouble {
  const char* state;  // "blocked", "down" or "gap"; empty if the subscription is at work all the same
  Failure failure;
};

// The apply worker, or the one that copies `table`.
WorkerState look_at_worker(Oid subscription, Oid table = InvalidOid) {
  WorkerState state;
  pg::guarded([&] {
    LWLockAcquire(LogicalRepWorkerLock, LW_SHARED);
    if (const LogicalRepWorker* worker = logicalrep_worker_find(subscription, table, true))
      state = {.running = true,
               .idle = worker->proc->wait_event_info == WAIT_EVENT_LOGICAL_APPLY_MAIN,
               .age = GetCurrentTimestamp() - worker->launch_time,
               .received = worker->last_lsn,
               .keepalive = worker->reply_lsn};
    LWLockRelease(LogicalRepWorkerLock);
  });
  if (!OidIsValid(table)) state.progress = progress_of(subscription);
  return state;
}

bool is_being_copied(Oid subscription, Oid table) {
  const char state = following(subscription, table).state;
  return state != SUBREL_STATE_UNKNOWN && state != SUBREL_STATE_SYNCDONE && state != SUBREL_STATE_READY;
}

std::optional<Failure> on_record(Oid subscription, FailureKind kind, Oid table = InvalidOid) {
  const RecordFile file = RecordFile::of_failure(subscription, kind, table);
  auto failure = file.read<Failure>();
  if (!failure) return std::nullopt;
  const bool copied = kind == FailureKind::copy && !is_being_copied(subscription, table);
  if (!copied && !core::is_over(kind, *failure, look_at_worker(subscription, table))) return failure;
  // The signs that it is over may go with the worker. A lost connection stays on record, to tell whether it repeats.
  const auto latest = file.read<Failure>();
  if (kind != FailureKind::connection && latest && latest->last_at == failure->last_at) file.remove();
  return std::nullopt;
}

std::optional<Trouble> recorded_trouble(Oid subscription, bool enabled) {
  const auto apply = on_record(subscription, FailureKind::apply);
  const auto connection = enabled ? on_record(subscription, FailureKind::connection) : std::nullopt;
  if (connection && (!apply || core::supersedes(*connection, *apply))) return Trouble{"down", *connection};
  if (apply) return Trouble{"blocked", *apply};
  std::optional<Trouble> oldest;
  for (Oid table : tables_on_record(subscription))
    if (const auto copy = on_record(subscription, FailureKind::copy, table);
        copy && (!oldest || copy->since < oldest->failure.since))
      oldest = {"blocked", *copy};
  return oldest;
}

// Stands for all the copies: they have calmed down once the youngest has, and none has failed for as long.
WorkerState look_at_copies(Oid subscription, const std::optional<core::Tally>& before) {
  const bool failing = before && before->unresolved > 0;
  WorkerState all{.idle = true, .age = failing ? GetCurrentTimestamp() - before->last_at : PG_INT64_MAX, .received = 1};
  bool any_left = false;
  for (const auto& [table, state] : followed_tables(subscription, true)) {
    if (state.state == SUBREL_STATE_SYNCDONE) continue;
    any_left = true;
    if (const WorkerState worker = look_at_worker(subscription, table); worker.running) {
      all.running = true;
      all.age = std::min(all.age, worker.age);
    }
  }
  return any_left ? all : WorkerState{.running = true, .idle = true, .age = PG_INT64_MAX, .received = 1};
}

core::Tally count_errors(Oid subscription, FailureKind kind) {
  const bool copy = kind == FailureKind::copy;
  const RecordFile file(subscription, copy ? "-counted-copies" : "-counted");
  const auto before = file.read<core::Tally>();
  const auto counts =
      pg::query("SELECT apply_error_count, sync_error_count FROM pg_stat_get_subscription_stats($1::oid)",
                {std::to_string(subscription)});
  const core::Tally tally =
      core::recount(before, std::stoll(counts.at(0).at(copy ? 1 : 0)),
                    copy ? look_at_copies(subscription, before) : look_at_worker(subscription), GetCurrentTimestamp());
  if (tally != before) file.write(core::pack(tally));
  return tally;
}

std::optional<Trouble> counted_trouble(Oid subscription, bool enabled) {
  if (all_failures_are_recorded() || pg::compat::kMajor < 15) return std::nullopt;
  const core::Tally apply = count_errors(subscription, FailureKind::apply);
  const core::Tally copy = count_errors(subscription, FailureKind::copy);
  if (!enabled && pg::query_column("SELECT subdisableonerr FROM pg_subscription WHERE oid = $1::oid",
                                   {std::to_string(subscription)}) != core::Strings{"t"})
    return std::nullopt;
  if (apply.unresolved > 0)
    return Trouble{apply.unresolved > 1 || !enabled ? "blocked" : "down",
                   {.since = apply.since, .error = "the subscription's worker has failed", .hint = kSeeTheLog}};
  if (copy.unresolved > 0)
    return Trouble{"blocked", {.since = copy.since, .error = "the copy of a table has failed", .hint = kSeeTheLog}};
  return std::nullopt;
}

// Where errors are neither recorded nor counted, a worker that keeps failing shows only in that it is always new.
bool is_receiving(Oid subscription) {
  const WorkerState worker = look_at_worker(subscription);
  const bool errors_are_known = all_failures_are_recorded() || pg::compat::kMajor >= 15;
  return worker.received != InvalidXLogRecPtr && (errors_are_known || worker.age > core::kSecond);
}

std::optional<Trouble> trouble_of_workers(Oid subscription, bool enabled) {
  // The worker is looked at first, so that an error that ends it meanwhile is found on record.
  const bool receiving = is_receiving(subscription);
  // Errors that are on record are counted too, and the tally has to see that they pass.
  auto counted = counted_trouble(subscription, enabled);
  if (auto recorded = recorded_trouble(subscription, enabled)) return recorded;
  if (counted || receiving || !enabled) return counted;
  return Trouble{
      "down",
      {.error = "no worker is receiving from the publisher",
       .hint = all_failures_are_recorded() ? "If this lasts, the server's log has the reason." : kSeeTheLog}};
}

std::optional<Failure> unchecked_copy(Oid subscription) {
  const auto first_of = [&](const std::set<Oid>& tables, const char* lacks) -> std::optional<Failure> {
    for (Oid table : tables)
      if (const Following state = following(subscription, table); state.state == SUBREL_STATE_READY && state.active())
        return Failure{.error = "table " + pg::quoted(pg::name_of(table).text()) + " may lack " + lacks,
                       .hint = std::string("The worker copies it again") + kOnceLoaded};
    return std::nullopt;
  };
  if (auto failure = first_of(doubted_copies(subscription), "changes, because a worker has restarted during its copy"))
    return failure;
  if (!PG(pg::compat::has_two_phase(subscription))) return std::nullopt;
  return first_of(tables_with_unchecked_copies(), "the rows of a transaction that was prepared during its copy");
}

// Without preloading, the worker may not have had the library when the last copy ended.
std::optional<Failure> unchecked_key(Oid subscription) {
  const std::vector<Note> notes = notes_of(subscription, NoteKind::unchecked_key);
  if (notes.empty() || !followed_tables(subscription, true).empty()) return std::nullopt;
  for (const Note& note : notes)
    if (const char* name = PG(get_constraint_name(note.object)))
      return Failure{.error = "foreign key " + pg::quoted(name) + " was added during a copy, and has not been checked",
                     .hint = std::string("The worker checks it") + kOnceLoaded};
  return std::nullopt;
}

// A lost slot explains whatever else is wrong, and a gap may. The slot is looked at after the workers, so that no
// worker counts as receiving whose slot has not been seen.
std::optional<Trouble> trouble_of(Oid subscription) {
  const auto* row = pg::cached<Form_pg_subscription>(SUBSCRIPTIONOID, subscription);
  if (row == nullptr || RecoveryInProgress()) return std::nullopt;
  std::optional<Trouble> trouble = trouble_of_workers(subscription, row->subenabled);
  if (!store::is_current()) {
    const pg::Message advice = store::advice_to_update();
    return trouble.value_or(Trouble{"", {.error = advice.text, .hint = advice.hint}});
  }
  const WorkerState worker = look_at_worker(subscription);
  const core::SlotLook look =
      row->subenabled ? recent_look_at_slot(subscription, worker) : core::SlotLook{.answered = true};
  if (!look.error.empty() && worker.received == InvalidXLogRecPtr)
    return Trouble{"down", {.since = trouble ? trouble->failure.since : 0, .error = look.error, .hint = look.hint}};
  const std::optional<Failure> gap = gap_on_record(NameStr(row->subname));
  if (trouble && gap) trouble->failure.hint += "  Besides, " + gap->error + ".  " + gap->hint;
  if (trouble) return trouble;
  if (gap) return Trouble{"gap", *gap};
  if (const auto copy = unchecked_copy(subscription)) return Trouble{"gap", *copy};
  if (const auto key = unchecked_key(subscription)) return Trouble{"gap", *key};
  if (const auto table =
          row->subenabled && look.answered ? find_table_that_may_miss_changes(subscription) : std::nullopt)
    return Trouble{"gap", *table};
  if (look.answered) return std::nullopt;
  return Trouble{"",
                 {.error = "the publisher could not be asked whether the slot is still the same",
                  .hint = "That takes a free background worker here, and a free WAL sender there."}};
}

pg::Field text_or_null(const std::string& text) { return text.empty() ? pg::Field() : pg::to_text(text); }

std::vector<pg::Field> fields_of(const Failure& failure) {
  const bool event = !failure.origin.empty() || failure.event_id != 0;
  return {event ? Int64GetDatum(failure.event_id) : pg::Field(),
          event ? pg::to_text(failure.origin) : pg::Field(),
          event ? pg::to_text(failure.ddl_text) : pg::Field(),
          pg::to_text(failure.error),
          text_or_null(failure.hint),
          failure.since == 0 ? pg::Field() : TimestampTzGetDatum(failure.since)};
}

}  // namespace

std::optional<Failure> current_failure(Oid subscription) { return on_record(subscription, FailureKind::apply); }

// Version 1.0's view calls this, and says "blocked" if there is a result.
SQL_FUNCTION(ddlrepl_failure) {
  const auto trouble = trouble_of(PG_GETARG_OID(0));
  if (!trouble || strcmp(trouble->state, "blocked") != 0) PG_RETURN_NULL();
  return pg::result_row(fcinfo, fields_of(trouble->failure));
}

SQL_FUNCTION(ddlrepl_trouble) {
  const auto trouble = trouble_of(PG_GETARG_OID(0));
  if (!trouble) PG_RETURN_NULL();
  std::vector<pg::Field> fields = fields_of(trouble->failure);
  fields.emplace_back(pg::to_text(trouble->state));
  fields.push_back(trouble->failure.rule == 0 ? pg::Field() : Int64GetDatum(trouble->failure.rule));
  return pg::result_row(fcinfo, fields);
}

}  // namespace ddlrepl::subscription
