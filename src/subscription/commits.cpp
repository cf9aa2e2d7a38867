#include "subscription/commits.hpp"

#include "catalog/outbox.hpp"
#include "pg/background.hpp"
#include "pg/compat_replication.hpp"
#include "pg/hooks.hpp"
#include "pg/session.hpp"
#include "pg/sql.hpp"
#include "statements/replay.hpp"
#include "statements/unbuilt_indexes.hpp"
#include "store/extension.hpp"
#include "subscription/catching_up.hpp"
#include "subscription/copied_rows.hpp"
#include "subscription/copies.hpp"
#include "subscription/following.hpp"
#include "subscription/foreign_keys.hpp"
#include "subscription/heartbeat.hpp"
#include "subscription/loaders.hpp"
#include "subscription/notes.hpp"
#include "subscription/publisher.hpp"
#include "subscription/role_refresh.hpp"

extern "C" {
#include "replication/logicalworker.h"
#include "replication/worker_internal.h"
#include "storage/ipc.h"
}

namespace ddlrepl::subscription {
namespace {

constexpr long kPollMilliseconds = 10;
constexpr int kMostPolls = 3000;

bool states_may_have_changed = true;
bool copies_may_have_ended = true;
bool copy_wanted = false;

// For each table that is to be copied again, the prepared transactions that its last copy has missed. After a restart
// of the worker they are not known, and the table is copied at once.
std::map<Oid, core::Strings>& missed_transactions() {
  static auto* missed = new std::map<Oid, core::Strings>;
  return *missed;
}

std::set<Oid>& awaited_copies() {
  static auto* tables = new std::set<Oid>;
  return *tables;
}

// The publisher's IDs of the transactions that this subscription has prepared and not yet ended.
core::Strings prepared_here() {
  return pg::query_column("SELECT split_part(gid, '_', 4) FROM pg_prepared_xacts WHERE starts_with(gid, $1)",
                          {"pg_gid_" + std::to_string(my_subscription().oid) + '_'});
}

// Whether the transaction is still prepared on the publisher, and has no lock there that a write to the table leaves.
bool has_not_written(Publisher& publisher, const std::string& transaction, Oid table) {
  core::Strings names;
  for (Oid member : pg::with_descendants(table))
    names.push_back("(" + pg::literal(pg::name_of(member).schema) + ", " + pg::literal(pg::name_of(member).name) + ")");
  const std::string sql =
      "WITH locks AS MATERIALIZED (SELECT * FROM pg_catalog.pg_locks WHERE pid IS NULL) "
      "SELECT 'no'::text FROM locks own WHERE transactionid::text = " +
      pg::literal(transaction) +
      " AND NOT EXISTS (SELECT FROM locks JOIN pg_catalog.pg_class c ON c.oid = relation "
      "JOIN pg_catalog.pg_namespace n ON n.oid = relnamespace WHERE virtualtransaction = own.virtualtransaction "
      "AND mode <> 'AccessShareLock' AND (nspname, relname) IN (" +
      core::join(names, ", ") + "))";
  return !publisher.query(sql, 1).empty();
}

// The worker skips a prepared transaction's rows for a table that is being copied, and the copy does not see them if
// they commit after it has ended.
void check_finished_copy(Oid table) {
  core::Strings missed = prepared_here();
  if (!missed.empty()) {
    Publisher publisher(my_subscription());
    std::erase_if(missed, [&](const std::string& id) { return has_not_written(publisher, id, table); });
  }
  if (missed.empty()) return note_copy_checked(table);
  pg::report(WARNING, {.sqlstate = ERRCODE_WARNING,
                       .text = "table " + pg::quoted(pg::name_of(table).text()) +
                               " will be copied again, because a transaction was prepared during its copy",
                       .hint = "If this keeps happening, call ddlrepl.resync for the table on the publisher."});
  set_following(my_subscription().oid, table, {SUBREL_STATE_READY, kCopyWanted});
  missed_transactions()[table] = std::move(missed);
}

// The subscribers of this node get the new copy through the stream.
void tell_subscribers_to_empty(Oid table, const std::map<Oid, int64>& emptied) {
  const auto publications = catalog::publications();
  core::TableUpdate update;
  core::PublicationNames audience;
  for (const auto& [member, rows] : emptied) {
    update.tables.push_back(entry_of_emptied(member, rows, *publications));
    core::add_all(audience, update.tables.back().covered_by);
  }
  core::Event event =
      catalog::start_bookkeeping("table " + pg::name_of(table).text() + " is copied again", std::move(update));
  event.context.publications = audience;
  catalog::send(event, *publications);
}

// Returns false if it is too early.
bool start_copy(Oid table) {
  const auto missed = missed_transactions().find(table);
  const bool is_repeated = missed != missed_transactions().end();
  if (is_repeated) {
    const core::Strings open = prepared_here();
    if (std::ranges::all_of(missed->second, [&](const std::string& id) { return core::contains(open, id); }))
      return false;
  }
  const auto is_held = [](Oid member) { return statements::is_held_by_later_commit(member, AccessExclusiveLock); };
  if (std::ranges::any_of(pg::with_descendants(table), is_held)) return false;
  tell_subscribers_to_empty(table, remove_copied_rows(my_subscription(), table));
  set_following(my_subscription().oid, table, {SUBREL_STATE_INIT});
  missed_transactions().erase(table);
  if (is_repeated) awaited_copies().insert(table);
  return true;
}

// Such a copy has ended under a worker that had not loaded the library, and so may have missed anything.
void repeat_unchecked_copies() {
  static bool has_looked = false;
  if (std::exchange(has_looked, true)) return;
  for (Oid table : tables_with_unchecked_copies())
    if (const Following state = following(my_subscription().oid, table);
        state.state == SUBREL_STATE_READY && state.position > kCopyWanted)
      set_following(my_subscription().oid, table, {SUBREL_STATE_READY, kCopyWanted});
}

void settle_copies() {
  std::vector<Oid> finished;
  std::vector<Oid> wanted;
  if (pg::compat::applies_two_phase()) repeat_unchecked_copies();
  {
    const pg::OpenRelation catalog(SubscriptionRelRelationId, AccessShareLock);
    pg::Scan scan(catalog, InvalidOid,
                  {{Anum_pg_subscription_rel_srsubid, F_OIDEQ, ObjectIdGetDatum(my_subscription().oid)}}, nullptr);
    while (HeapTuple row = scan.next()) {
      const auto* stored = pg::form<Form_pg_subscription_rel>(row);
      const pg::Field position = catalog.field(row, Anum_pg_subscription_rel_srsublsn);
      if (stored->srsubstate != SUBREL_STATE_READY || !position) continue;
      if (DatumGetUInt64(*position) == kCopyWanted)
        wanted.push_back(stored->srrelid);
      else if (DatumGetUInt64(*position) > kLastNote &&
               TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetXmin(row->t_data)))
        finished.push_back(stored->srrelid);
    }
  }
  copy_wanted = false;
  for (Oid table : wanted) copy_wanted |= !start_copy(table);
  if (pg::compat::applies_two_phase())
    for (Oid table : finished) check_finished_copy(table);
}

// Readers took the table for complete before it was emptied. Later transactions are held back for a while, so that
// these do not appear before its rows are back. The wait is bounded, because the copy may depend on the stream.
void await_copies() {
  const Oid subscription = my_subscription().oid;
  for (Oid table : std::set<Oid>(awaited_copies())) {
    if (!PG(pg::compat::is_being_copied(subscription, table))) continue;
    awaited_copies().erase(table);
    for (int polls = 0; polls < kMostPolls && PG(pg::compat::is_being_copied(subscription, table)); polls++) {
      PG(AcceptInvalidationMessages());
      const char state = following(subscription, table).state;
      if (state != SUBREL_STATE_INIT && state != SUBREL_STATE_DATASYNC) break;
      pg::sleep(kPollMilliseconds);
    }
  }
}

void repeat_doubted_copies() {
  const Oid subscription = my_subscription().oid;
  for (Oid table : doubted_copies(subscription)) {
    const Following state = following(subscription, table);
    if (state.registered() && state.state != SUBREL_STATE_READY) continue;
    const Heartbeat heartbeat;
    const pg::OwnWork own_work;
    const pg::FreshSnapshot snapshot;
    forget_doubt(subscription, table);
    if (!state.active() || state.awaits_copy()) continue;
    pg::report(LOG, {.sqlstate = ERRCODE_SUCCESSFUL_COMPLETION,
                     .text = "the copy of table " + pg::quoted(pg::name_of(table).text()) +
                             " starts again, because it may lack changes"});
    if (!start_copy(table)) copy_at_commit(table);
  }
}

// When the last copy has ended, the tables agree with each other for the first time.
void follow_up_copies() {
  const Oid subscription = my_subscription().oid;
  const auto is_wanted = [](const auto& table) { return table.second.awaits_copy(); };
  if ((!has_notes(subscription, NoteKind::copy_start) && !has_notes(subscription, NoteKind::unchecked_key)) ||
      std::ranges::any_of(followed_tables(subscription), is_wanted))
    return;
  const Heartbeat heartbeat;
  const pg::OwnWork own_work;
  const pg::FreshSnapshot snapshot;
  check_postponed_keys();
  end_notes_of_copies(subscription);
}

bool is_at_work() { return IsLogicalWorker() && MySubscription != nullptr && !proc_exit_inprogress; }
bool is_apply_worker() { return is_at_work() && !OidIsValid(MyLogicalRepWorker->relid); }
bool is_copying_worker() { return is_at_work() && OidIsValid(MyLogicalRepWorker->relid); }

void before_commit(bool prepares) {
  const bool parallel = pg::compat::is_parallel_apply_worker();
  const bool two_phase = pg::compat::applies_two_phase();
  if (!two_phase && !pg::compat::applies_in_parallel()) return;
  if (two_phase) PG(CommandCounterIncrement());  // so that this transaction's own changes of state are noticed
  // Only two_phase leaves a copy wanted beyond the transaction that has asked for it.
  const bool copies = copy_wanted || (two_phase && !prepares && std::exchange(states_may_have_changed, false));
  // A parallel worker cannot know what the leader has put off.
  const bool indexes = !prepares && (parallel || statements::may_have_unbuilt_indexes());
  if ((!copies && !indexes && awaited_copies().empty()) || !store::installed()) return;

  const Heartbeat heartbeat;
  const pg::OwnWork own_work;
  const pg::FreshSnapshot snapshot;
  if (!prepares) await_copies();
  if (copies && (parallel || !prepares)) settle_copies();
  if (indexes) statements::build_unbuilt_indexes();
}

void on_transaction(XactEvent event) {
  if (event == XACT_EVENT_PRE_COMMIT && is_copying_worker()) pg::entry(settle_doubt_if_caught_up);
  if ((event != XACT_EVENT_PRE_COMMIT && event != XACT_EVENT_PRE_PREPARE) || !is_apply_worker()) return;
  static bool listening = false;
  if (!std::exchange(listening, true))
    CacheRegisterSyscacheCallback(
        SUBSCRIPTIONRELMAP, [](Datum, int, uint32) { states_may_have_changed = copies_may_have_ended = true; }, 0);
  pg::entry([&] {
    refresh_roles_if_wanted();
    before_commit(event == XACT_EVENT_PRE_PREPARE);
    if (event != XACT_EVENT_PRE_COMMIT || !TransactionIdIsValid(GetTopTransactionIdIfAny())) return;
    PG(CommandCounterIncrement());
    if (!std::exchange(copies_may_have_ended, false)) return;
    repeat_doubted_copies();
    follow_up_copies();
  });
}

}  // namespace

void watch_commits() { pg::listen(pg::Phase::copies, {.transaction = on_transaction}); }

void copy_at_commit(Oid table) {
  set_following(my_subscription().oid, table, {SUBREL_STATE_READY, kCopyWanted});
  copy_wanted = true;
}

bool is_copy_wanted() { return copy_wanted; }

}  // namespace ddlrepl::subscription
