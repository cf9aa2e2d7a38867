#include "subscription/window.hpp"

#include "pg/columns.hpp"
#include "pg/hooks.hpp"
#include "pg/session.hpp"
#include "pg/sql.hpp"
#include "pg/triggers.hpp"
#include "rows/sameness.hpp"
#include "store/extension.hpp"
#include "subscription/following.hpp"

extern "C" {
#include "commands/trigger.h"
}

namespace ddlrepl::subscription {
namespace {

struct Closing {
  SubTransactionId since;
  std::function<void()> action;
  std::function<void(bool approved)> check{};
};

std::vector<Closing>& closings() {
  static auto* all = new std::vector<Closing>;  // never destroyed: the process may exit with the window open
  return *all;
}

void on_transaction(XactEvent event) {
  if (event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PRE_PREPARE) pg::entry(close_window);
  if (event == XACT_EVENT_ABORT) closings().clear();
}

// A parallel apply worker follows the publisher's savepoints.
void on_subtransaction_abort(SubTransactionId ending) {
  std::erase_if(closings(), [&](const Closing& closing) { return closing.since >= ending; });
}

// `tree` is an expression as the catalogs store it.
void set_condition(Oid check, const std::string& tree) {
  const pg::OpenRelation catalog(ConstraintRelationId, RowExclusiveLock);
  pg::guarded([&] {
    // Another subscription may be suspending the check of the same domain.
    LockDatabaseObject(ConstraintRelationId, check, 0, ExclusiveLock);
    HeapTuple before = SearchSysCacheCopy1(CONSTROID, ObjectIdGetDatum(check));
    if (before == nullptr) return;
    int column = Anum_pg_constraint_conbin;
    Datum value = CStringGetTextDatum(tree.c_str());
    bool null = false;
    HeapTuple row = heap_modify_tuple_by_cols(before, RelationGetDescr(catalog.get()), 1, &column, &value, &null);
    CatalogTupleUpdate(catalog.get(), &row->t_self, row);
    if (const Oid table = pg::form<Form_pg_constraint>(row)->conrelid; OidIsValid(table))
      CacheInvalidateRelcacheByRelid(table);
    CommandCounterIncrement();
  });
}

void set_not_null(Oid table, AttrNumber column, bool not_null) {
  const pg::OpenRelation catalog(AttributeRelationId, RowExclusiveLock);
  pg::guarded([&] {
    HeapTuple row = SearchSysCacheCopy2(ATTNUM, ObjectIdGetDatum(table), Int16GetDatum(column));
    if (row == nullptr) return;
    pg::form<Form_pg_attribute>(row)->attnotnull = not_null;
    CatalogTupleUpdate(catalog.get(), &row->t_self, row);
    CommandCounterIncrement();
  });
}

// One of `table` and `domain` is invalid.
void suspend_checks_of(Oid table, Oid domain) {
  constexpr char kNotNull = 'n';  // From 18 on, such a constraint may be NOT VALID too.
  std::map<Oid, std::string> conditions;
  std::vector<AttrNumber> not_null_columns;
  const pg::OpenRelation catalog(ConstraintRelationId, AccessShareLock);
  for (pg::Scan scan(catalog, ConstraintRelidTypidNameIndexId,
                     {{Anum_pg_constraint_conrelid, F_OIDEQ, ObjectIdGetDatum(table)},
                      {Anum_pg_constraint_contypid, F_OIDEQ, ObjectIdGetDatum(domain)}},
                     nullptr);
       HeapTuple row = scan.next();) {
    const auto* constraint = pg::form<Form_pg_constraint>(row);
    if (constraint->contype == kNotNull && OidIsValid(table) && !constraint->convalidated) {
      ArrayType* columns = PG(DatumGetArrayTypeP(catalog.field(row, Anum_pg_constraint_conkey).value()));
      not_null_columns.push_back(*reinterpret_cast<AttrNumber*>(ARR_DATA_PTR(columns)));
    }
    if (constraint->contype != CONSTRAINT_CHECK) continue;
    const std::string tree = pg::text_of(catalog.field(row, Anum_pg_constraint_conbin).value());
    Node* condition = static_cast<Node*>(PG(stringToNode(tree.c_str())));
    if (!constraint->convalidated || PG(contain_mutable_functions(condition)) ||
        rows::sameness_of(condition) != rows::Sameness::same)
      conditions[constraint->oid] = tree;
  }
  const std::string always_true = PG(nodeToString(makeBoolConst(true, false)));
  for (const auto& [check, tree] : conditions) {
    if (tree == always_true) continue;
    set_condition(check, always_true);
    when_window_closes([check = check, tree = tree] { set_condition(check, tree); });
  }
  for (AttrNumber column : not_null_columns) {
    set_not_null(table, column, false);
    when_window_closes([=] { set_not_null(table, column, true); });
  }
}

}  // namespace

void when_window_closes(std::function<void()> action) {
  pg::listen(pg::Phase::window, {.transaction = on_transaction, .subtransaction_abort = on_subtransaction_abort});
  closings().push_back({GetCurrentSubTransactionId(), std::move(action)});
}

void when_rows_have_arrived(std::function<void(bool approved)> check) {
  when_window_closes([] {});
  closings().back().check = std::move(check);
}

void check_arrived_rows(bool approved) {
  for (const Closing& closing : std::vector(closings()))
    if (closing.check) closing.check(approved);
}

void silence_triggers(Oid table) {
  std::map<Oid, char> firing;
  for (Oid member : pg::with_descendants(table)) {
    const pg::OpenRelation open(member, AccessShareLock);
    for (int i = 0; open->trigdesc != nullptr && i < open->trigdesc->numtriggers; i++) {
      const Trigger& trigger = open->trigdesc->triggers[i];
      const bool is_ours = trigger.tgisinternal && store::is_own_schema(PG(get_func_namespace(trigger.tgfoid)));
      if (!is_ours && (trigger.tgenabled == TRIGGER_FIRES_ALWAYS || trigger.tgenabled == TRIGGER_FIRES_ON_REPLICA))
        firing[trigger.tgoid] = trigger.tgenabled;
    }
  }
  for (const auto& [trigger, enabled] : firing) {
    pg::set_trigger_enabled(trigger, TRIGGER_DISABLED);
    when_window_closes([trigger = trigger, enabled = enabled] { pg::set_trigger_enabled(trigger, enabled); });
  }
}

void suspend_checks(Oid relation) {
  const pg::FreshSnapshot snapshot;
  suspend_checks_of(relation, InvalidOid);
  for (const auto& column : pg::columns_of(pg::OpenRelation(relation, AccessShareLock)))
    if (column.atttypid >= FirstNormalObjectId)
      for (const pg::TypeUse& use : pg::types_within({column.atttypid}))
        if (PG(get_typtype(use.type)) == TYPTYPE_DOMAIN) suspend_checks_of(InvalidOid, use.type);
}

void ignore_extension_rows() {
  const Oid subscription = my_subscription().oid;
  for (const std::string& oid :
       pg::query_column("SELECT srrelid FROM pg_subscription_rel JOIN pg_depend ON classid = 'pg_class'::regclass "
                        "AND objid = srrelid AND deptype = 'e' WHERE srsubid = $1::oid AND srsubstate = 'r'",
                        {std::to_string(subscription)})) {
    const Oid table = pg::to_oid(oid);
    if (table == store::bridge_table()) continue;
    when_window_closes([=, state = following(subscription, table)] {
      if (pg::is_table(table)) set_following(subscription, table, state);
    });
    set_following(subscription, table, {});
  }
}

void close_window() {
  if (closings().empty()) return;
  const pg::FreshSnapshot snapshot;
  const std::vector<Closing> all = std::exchange(closings(), {});
  for (auto closing = all.rbegin(); closing != all.rend(); ++closing) closing->action();
}

}  // namespace ddlrepl::subscription
