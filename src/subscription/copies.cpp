#include "subscription/copies.hpp"

#include "pg/relations.hpp"
#include "rows/storage.hpp"
#include "statements/operations.hpp"
#include "subscription/catching_up.hpp"
#include "subscription/commits.hpp"
#include "subscription/copied_rows.hpp"
#include "subscription/publisher.hpp"

extern "C" {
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

}  // namespace

Following abandon_copy(const Subscription& subscription, Oid table, const Following& before,
                       std::map<Oid, int64>* emptied) {
  drop_origin(subscription.oid, table);
  forget_doubt(subscription.oid, table);
  if (before.state == SUBREL_STATE_INIT) return before;
  if (before.state != SUBREL_STATE_DATASYNC) {
    std::map<Oid, int64> counts = remove_copied_rows(subscription, table);
    if (emptied != nullptr) emptied->merge(counts);
  }
  return {SUBREL_STATE_DATASYNC};  // from which the worker first drops its old slot
}

core::TableChange entry_of_emptied(Oid table, int64 rows, const catalog::Publications& publications) {
  core::TableChange entry = catalog::table_entry(table, publications);
  entry.resent = true;
  const bool is_filtered = std::ranges::any_of(publications, [&](const catalog::Publication& publication) {
    return publication.covers(table) && !catalog::listing_for(publication, table).filtered_columns.empty();
  });
  entry.rows_left = is_filtered ? 0 : rows;  // Behind a row filter, any row may be a subscriber's own.
  return entry;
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
  if (state.state == SUBREL_STATE_SYNCDONE && state.position <= PG(replorigin_session_get_progress(false)) &&
      !doubted_copies(subscription.oid).contains(table)) {
    drop_origin(subscription.oid, table);  // it is done, and the stream has passed it
  } else {
    stopped_[table] = abandon_copy(subscription, table, state, &emptied_);
  }
  set_following(subscription.oid, table, kReady);  // for now: the server drops no table that is not ready
}

void Copies::interrupt(Oid table) {
  if (!OidIsValid(table) || pending().empty()) return;
  for (Oid member : pg::with_descendants_and_ancestors(table)) stop(member);
}

void Copies::empty(Oid table) {
  if (rows::has_rows(table)) emptied_[table] = rows::count_rows(table);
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
      note_start_of_copy(subscription.oid, table);  // The statement may have rewritten this node's own rows.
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
