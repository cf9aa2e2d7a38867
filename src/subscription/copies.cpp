#include "subscription/copies.hpp"

#include "pg/relations.hpp"
#include "rows/storage.hpp"
#include "statements/operations.hpp"
#include "subscription/commits.hpp"
#include "subscription/publisher.hpp"
#include "subscription/whose_rows.hpp"

extern "C" {
#include "access/heapam.h"
#include "replication/origin.h"
#include "replication/worker_internal.h"
}

namespace ddlrepl::subscription {
namespace {

void drop_origin(Oid subscription, Oid table) {
  char origin[NAMEDATALEN];
  PG(pg::compat::copy_origin_name(subscription, table, origin));
  PG(replorigin_drop_by_name(origin, true, false));
}

// A copy makes its replication origin before it stores any row. The result is invalid if the origin is gone.
TransactionId start_of_copy(Oid subscription, Oid table) {
  char origin[NAMEDATALEN];
  PG(pg::compat::copy_origin_name(subscription, table, origin));
  HeapTuple row = PG(SearchSysCacheCopy1(REPLORIGNAME, CStringGetTextDatum(origin)));
  return row == nullptr ? InvalidTransactionId : HeapTupleHeaderGetRawXmin(row->t_data);
}

// Rows that are older than the copy are this node's own. If there are any, this deletes the others and returns true.
bool delete_copied_rows(Oid subscription, Oid table, TransactionId start) {
  const auto is_shared = [&](Oid member) { return !other_followers(subscription, member).empty(); };
  if (!TransactionIdIsNormal(start) || std::ranges::any_of(rows::with_partitions(table), is_shared)) return false;
  bool has_own = false;
  for (Oid member : rows::storing_tables(table)) {
    const pg::OpenRelation open(member, AccessExclusiveLock);
    if (!knows_writers(open)) return false;
    rows::for_each_row(open, [&](TupleTableSlot* row) { return !(has_own |= !is_written_since(row, start)); });
  }
  if (!has_own) return false;
  for (Oid member : rows::storing_tables(table)) {
    const pg::OpenRelation open(member, AccessExclusiveLock);
    rows::for_each_row(open, [&](TupleTableSlot* row) {
      if (is_written_since(row, start)) PG(simple_heap_delete(open.get(), &row->tts_tid));
      return true;
    });
  }
  PG(CommandCounterIncrement());
  return true;
}

}  // namespace

Following abandon_copy(const Subscription& subscription, Oid table, const Following& before, bool* emptied) {
  const TransactionId start = start_of_copy(subscription.oid, table);
  drop_origin(subscription.oid, table);
  if (before.state == SUBREL_STATE_INIT) return before;
  if (before.state != SUBREL_STATE_DATASYNC && !delete_copied_rows(subscription.oid, table, start)) {
    empty_for(subscription, table);
    if (emptied != nullptr) *emptied = true;
  }
  return {SUBREL_STATE_DATASYNC};  // from which the worker first drops its old slot
}

const std::map<Oid, Following>& Copies::pending() {
  if (!pending_)
    pending_ =
        PG(pg::compat::may_be_copying()) ? followed_tables(my_subscription().oid, true) : std::map<Oid, Following>();
  return *pending_;
}

void Copies::stop(Oid table) {
  const Subscription& subscription = my_subscription();
  if (stopped_.count(table) > 0 || pending().count(table) == 0) return;
  PG(logicalrep_worker_stop(subscription.oid, table));
  PG(AcceptInvalidationMessages());
  const Following state = following(subscription.oid, table);
  if (!state.registered() || state.state == SUBREL_STATE_READY) return;
  if (state.state == SUBREL_STATE_SYNCDONE && state.position <= PG(replorigin_session_get_progress(false))) {
    drop_origin(subscription.oid, table);  // it is done, and the stream has passed it
  } else {
    bool emptied = false;
    stopped_[table] = abandon_copy(subscription, table, state, &emptied);
    if (emptied) emptied_.push_back(table);
  }
  set_following(subscription.oid, table, kReady);  // for now: the server drops no table that is not ready
}

void Copies::interrupt(Oid table) {
  if (!OidIsValid(table) || pending().empty()) return;
  for (Oid member : pg::with_descendants_and_ancestors(table)) stop(member);
}

void Copies::empty(Oid table) {
  if (rows::has_rows(table)) emptied_.push_back(table);
  empty_only(my_subscription(), table);
}

void Copies::stop_all() {
  for (const auto& copy : pending()) stop(copy.first);
}

// After each new table, finding the pending copies reads all of pg_subscription_rel. Most statements can do without.
void Copies::before_statement(Node* tree) {
  const statements::Operations& operations = statements::operations_for(tree);
  // A copy catches up by reading the stream, and fails on any table or column that is no longer there by its old name.
  if (operations.takes_names_away(tree)) stop_all();
  for (const RangeVar* table : operations.conflicting_copies(tree)) interrupt(pg::find_relation(table));
  if (operations.fills_view && (is_copy_wanted() || !pending().empty()))
    pg::report(WARNING, {.sqlstate = ERRCODE_WARNING,
                         .text = "a materialized view is filled while tables are still being copied",
                         .hint = "Refresh it when ddlrepl.status no longer says \"copying\"."});
}

void Copies::restart() {
  const Subscription& subscription = my_subscription();
  std::optional<Publisher> publisher;
  for (const auto& [table, state] : stopped_) {
    if (following(subscription.oid, table).active()) {
      set_following(subscription.oid, table, state);
      pg::report(LOG, {.sqlstate = ERRCODE_SUCCESSFUL_COMPLETION,
                       .text = "the copy of table " + pg::quoted(pg::name_of(table).text()) +
                               " starts again after a schema change"});
    } else if (state.state != SUBREL_STATE_INIT) {
      if (!publisher) publisher.emplace(subscription);
      publisher->drop_slot(copy_slot_name(subscription.oid, table));
    }
  }
}

}  // namespace ddlrepl::subscription
