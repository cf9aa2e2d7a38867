#include "babelfish/arriving_rows.hpp"

#include "babelfish/engine.hpp"
#include "babelfish/first_day.hpp"
#include "babelfish/initial_copy.hpp"
#include "babelfish/row_rules.hpp"
#include "babelfish/server.hpp"
#include "pg/applied_rows.hpp"
#include "pg/internals.hpp"
#include "pg/nodes.hpp"
#include "pg/session.hpp"
#include "store/extension.hpp"
#include "subscription/table_traits.hpp"
#include "pg/compat_settings.hpp"

extern "C" {
#include "catalog/pg_subscription_rel.h"
#include "replication/logicalworker.h"
#include "replication/worker_internal.h"
}

// No interface promises that a worker's rows are heard of, so it commits only once that has been seen to work.

namespace ddlrepl::babelfish {
namespace {

bool copy_as_tsql = false;

engine::LookUpRelation next_look_up = nullptr;
engine::IsRowversion next_is_rowversion = nullptr;
engine::ModifyRow next_modify_row = nullptr;

Oid looked_up = InvalidOid;  // The worker may be about to map this table's columns.
bool has_seen_a_row = false;
bool expects_a_row = false;
RowRules* rules = nullptr;  // not a smart pointer: a worker may exit in the middle of a row

void leave_rules() { delete std::exchange(rules, nullptr); }

char state_of(Oid table) {
  XLogRecPtr position = InvalidXLogRecPtr;
  return PG(GetSubscriptionRelState(MySubscription->oid, table, &position));
}

template <class Test>
bool any_key_column(Oid index, Test test) {
  const auto* definition = pg::cached<Form_pg_index>(INDEXRELID, index);
  const int16* columns = definition->indkey.values;
  return std::any_of(columns, columns + definition->indnkeyatts,
                     [&](int16 column) { return column > 0 && test(column - 1); });
}

void begin_row(Oid) {
  const engine::AppliedChange& change = *engine::applied_change;
  if (change.table == nullptr || !loaded()) return;  // A copy has its rules already.
  has_seen_a_row = true;
  LogicalRepRelMapEntry& table = *change.table;
  if (!subscription::subscription_takes_events() || table.localreloid == store::bridge_table()) return;
  rules = new RowRules(table.localreloid);
  rules->use_first_day(first_day_of_arriving_rows());
  if (change.command == LOGICAL_REP_MSG_INSERT || table.remoterel.replident != REPLICA_IDENTITY_FULL ||
      rules->traits().database.empty())
    return;
  // In a column that is not sent, the worker would have the index look for a null.
  Oid* index = engine::search_index(table);
  if (index != nullptr && OidIsValid(*index) &&
      any_key_column(*index, [&](int column) { return table.attrmap->attnums[column] < 0; }))
    *index = InvalidOid;
  rules->begin_search();
}

// An UPDATE has found its row.
void on_modify_row(Relation table, EState* state, TupleTableSlot* row) {
  pg::entry([&] {
    if (rules == nullptr) return;
    rules->end_search();
    for (const std::string& column : columns_kept_by_update())
      if (rules->traits().first_day_columns.contains(column)) rules->keep_values_of({column});
    if (rules->traits().rowversion != InvalidAttrNumber) engine::mark_updated(state, rules->traits().rowversion);
  });
  if (next_modify_row != nullptr) next_modify_row(table, state, row);
}

// The worker refuses to update a table whose primary key is not sent. It searches by the whole row if it sees no key.
void hide_computed_key(Oid table) {
  const pg::OpenRelation open(table, AccessShareLock);
  if (open->rd_rel->relreplident != REPLICA_IDENTITY_FULL) return;
  PG(bms_free(RelationGetIndexAttrBitmap(open.get(), INDEX_ATTR_BITMAP_PRIMARY_KEY)));
  const auto is_computed = [&](int column) { return TupleDescAttr(open->rd_att, column)->attgenerated != 0; };
  if (OidIsValid(open->rd_pkindex) && any_key_column(open->rd_pkindex, is_computed))
    bms_free(std::exchange(open->rd_pkattr, nullptr));
}

bool is_between_rows() { return engine::applied_change->table == nullptr && rules == nullptr; }

// The worker asks this of each column when it maps a table, just after it has looked the table up.
bool on_rowversion_test(Oid type) {
  if (const Oid table = std::exchange(looked_up, InvalidOid); OidIsValid(table) && is_between_rows())
    pg::entry([&] { hide_computed_key(table); });
  return next_is_rowversion(type);
}

// Babelfish sets its own hooks when a worker starts.
void hook_into_worker() {
  if (next_is_rowversion != nullptr) return;
  next_is_rowversion = std::exchange(*engine::is_rowversion_hook, on_rowversion_test);
  next_modify_row = std::exchange(*engine::modify_row_hook, on_modify_row);
}

void after_look_up(Oid table) {
  static bool busy = false;
  if (busy || !loaded()) return;
  const pg::Swap<bool> once(busy, true);
  hook_into_worker();
  if (!subscription::subscription_takes_events()) return;
  const LogicalRepMsgType command = engine::applied_change->command;
  if (table == MyLogicalRepWorker->relid && MyLogicalRepWorker->relstate == SUBREL_STATE_DATASYNC) {
    rules = new RowRules(table);  // The initial copy follows, and ends with the transaction.
    rules->forget_first_day();
    if (!rules->traits().first_day_columns.empty()) copy_with_computed_columns(table, *rules);
  } else if (!has_seen_a_row && !OidIsValid(MyLogicalRepWorker->relid) &&
             (command == LOGICAL_REP_MSG_INSERT || command == LOGICAL_REP_MSG_UPDATE ||
              command == LOGICAL_REP_MSG_DELETE)) {
    expects_a_row |= state_of(table) == SUBREL_STATE_READY;
  }
  looked_up = table;
}

Oid on_look_up(const char* name, Oid schema) {
  const Oid table = next_look_up != nullptr ? next_look_up(name, schema) : get_relname_relid(name, schema);
  if (IsLogicalWorker() && MySubscription != nullptr && OidIsValid(table) && is_between_rows())
    pg::entry([&] { after_look_up(table); });
  return table;
}

// This runs before each commit of a worker, whether or not any of the hooks above has been called.
void test_hooks() {
  if (!(loaded() || installed()) || !subscription::subscription_takes_events()) return;
  engine::require_exports();
  pg::require_internals(!awaits_copy(), "a worker has copied a table unnoticed");
  const engine::AppliedChange& change = *engine::applied_change;
  pg::require_internals(
      change.table == nullptr && (!in_remote_transaction || (change.command >= 'A' && change.command <= 'z')),
      "the apply worker describes its changes in another way");
  pg::require_internals(has_seen_a_row || !expects_a_row, "the apply worker has stored a row without T-SQL's rules");
  looked_up = InvalidOid;
  PG(RangeVarGetRelid(makeRangeVar(pstrdup("pg_catalog"), pstrdup("pg_class"), -1), NoLock, false));
  pg::require_internals(looked_up == RelationRelationId, "the apply worker opens tables unnoticed");
}

void on_transaction(XactEvent event) {
  const bool commits = event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PRE_PREPARE;
  if (commits || event == XACT_EVENT_ABORT) leave_rules();
  if (commits && IsLogicalWorker() && MySubscription != nullptr && TransactionIdIsValid(GetTopTransactionIdIfAny()))
    pg::entry(test_hooks);
  looked_up = InvalidOid;
}

}  // namespace

bool is_copy_as_tsql(const Node* statement) {
  const auto* copy = AS(CopyStmt, statement);
  return copy_as_tsql && copy != nullptr && copy->is_from;
}

void copy_under_rules(const pg::Utility& utility) {
  engine::require_exports();
  const auto* copy = AS(CopyStmt, utility.planned->utilityStmt);
  RowRules table_rules(PG(RangeVarGetRelid(copy->relation, RowExclusiveLock, false)));
  table_rules.forget_first_day();
  for (Node* column : pg::items<Node>(copy->attlist)) table_rules.keep_values_of({strVal(column)});
  PG(utility.run());
}

void watch_arriving_rows() {
  pg::compat::define_setting(DefineCustomBoolVariable, "ddlrepl.copy_as_tsql",
                             "Makes COPY FROM store rows as replication does on Babelfish.", "ddlrepl clone sets it.",
                             &copy_as_tsql, false, PGC_SUSET, GUC_NO_SHOW_ALL | GUC_NOT_IN_SAMPLE, nullptr, nullptr,
                             nullptr);
  if (engine::missing_export() == nullptr) {
    next_look_up = std::exchange(*engine::look_up_relation_hook, on_look_up);
    pg::listen_to_rows({.begin = begin_row, .end = leave_rules});
  }
  pg::listen(pg::Phase::tsql_rows, {.transaction = on_transaction});
}

}  // namespace ddlrepl::babelfish
