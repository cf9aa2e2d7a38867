#include "subscription/owners_code.hpp"

#include "pg/applied_rows.hpp"
#include "pg/compat_replication.hpp"
#include "pg/hooks.hpp"
#include "pg/nodes.hpp"
#include "pg/relations.hpp"
#include "store/extension.hpp"
#include "subscription/following.hpp"
#include "subscription/table_traits.hpp"

extern "C" {
#include "commands/trigger.h"
#include "replication/logicalworker.h"
#include "replication/worker_internal.h"
}

// The role is changed around each call of a user's function, so that the server still checks the privileges of the
// subscription's owner on the table. The hook for calls does not hear of built-in functions. Where an expression calls
// one that may depend on the role, the whole row is stored as the table's owner, as it is from PostgreSQL 16 on.

namespace ddlrepl::subscription {
namespace {

// It leaves nothing behind in the worker's session, unless the role could have had that session itself.
class Confinement {
 public:
  Confinement(Oid role, int flags)
      : role_(role, SECURITY_LOCAL_USERID_CHANGE | flags |
                        (would_gain_privileges(role, my_subscription().owner) ? SECURITY_RESTRICTED_OPERATION : 0)) {}

 private:
  pg::Role role_;
  pg::Settings settings_;
};

struct CurrentRow {
  bool has_right_role = false;   // Its calls need no change of role.
  Oid owner = InvalidOid;        // of its code; invalid between rows, and where partitions with code have several
  Confinement* whole = nullptr;  // not a smart pointer: a worker may exit in the middle of a row
};

CurrentRow current_row;
PGFunction intercepted = nullptr;
bool has_prevented_inlining = false;

// The subscription's owner must not gain either.
bool should_run_as(Oid role) {
  const Oid mine = my_subscription().owner;
  return role != mine && (would_gain_privileges(role, mine) || PG(pg::compat::can_become(mine, role)));
}

void confine_whole_row(Oid table, const std::set<Oid>& owners) {
  if (std::ranges::none_of(owners, should_run_as)) return;
  if (owners.size() > 1 || !PG(pg::compat::can_become(my_subscription().owner, *owners.begin())))
    pg::fail({.sqlstate = ERRCODE_INSUFFICIENT_PRIVILEGE,
              .text = "cannot store the rows of table " + pg::quoted(pg::name_of(table).text()) + " as its owner",
              .hint = "Give the table and its partitions one owner, and grant that role to the subscription's owner.",
              .detail = "An expression of the table must not run as the subscription's owner."});
  current_row.whole = new Confinement(*owners.begin(), SECURITY_NOFORCE_RLS);
  current_row.has_right_role = true;
}

// From 16 on, the worker has just become the table's owner, and takes its own role again after the row. If that owner
// could not store the row, as in a partition that belongs to another role, it is stored as it was before 16.
bool return_to_subscriptions_owner(Oid table) {
  if (!pg::is_in_workers_own_code() || pg::OwnWork::active()) return false;
  const auto traits = traits_for_rows(table);
  if (traits == nullptr || !traits->is_closed_to_owner) return false;
  SetUserIdAndSecContext(my_subscription().owner, 0);
  return true;
}

// A copy checks the role before it begins, and also looks its table up under it. So that role is chosen beforehand.
void choose_role_for_copy() {
  const Oid table = MyLogicalRepWorker->relid;
  const auto* row = pg::cached<Form_pg_class>(RELOID, table);
  const auto traits = row == nullptr ? nullptr : traits_for_rows(table);
  if (traits == nullptr || !PG(pg::compat::can_become(my_subscription().owner, row->relowner))) return;
  const bool may_use_schema =
      DatumGetBool(PG(OidFunctionCall3(F_HAS_SCHEMA_PRIVILEGE_OID_OID_TEXT, ObjectIdGetDatum(row->relowner),
                                       ObjectIdGetDatum(row->relnamespace), CStringGetTextDatum("USAGE"))));
  if (traits->is_closed_to_owner || !may_use_schema) pg::compat::store_rows_as_owner();
}

// The worker commits this state of its table just before the copy.
void on_transaction(XactEvent event) {
  if (event == XACT_EVENT_PRE_COMMIT && IsLogicalWorker() && MySubscription != nullptr &&
      OidIsValid(MyLogicalRepWorker->relid) && MyLogicalRepWorker->relstate == SUBREL_STATE_DATASYNC &&
      !pg::compat::stores_rows_as_owner(*MySubscription))
    pg::entry(choose_role_for_copy);
}

void choose_role_for_row(Oid table) {
  current_row.has_right_role = true;
  if (!pg::compat::stores_rows_as_owner(my_subscription()) && !return_to_subscriptions_owner(table)) return;
  const auto traits = traits_for_rows(table);
  if (traits == nullptr || traits->owners_of_code.empty()) return;
  current_row = {.owner = traits->owners_of_code.size() == 1 ? *traits->owners_of_code.begin() : InvalidOid};
  if (traits->has_unhooked_calls) confine_whole_row(table, traits->owners_of_code);
}

void forget_role_for_row() { delete std::exchange(current_row, {}).whole; }

bool is_to_be_confined(Oid function) {
  if (current_row.has_right_role || function < FirstNormalObjectId || !IsLogicalWorker() || MySubscription == nullptr ||
      InLocalUserIdChange() || InSecurityRestrictedOperation() || pg::OwnWork::active())
    return false;
  return pg::entry([&] {
    const auto* row = pg::cached<Form_pg_proc>(PROCOID, function);
    const bool is_compiled = row->prolang == ClanguageId || row->prolang == INTERNALlanguageId;
    return (!is_compiled || row->prorettype == TRIGGEROID) && subscription_takes_events() &&
           !store::is_own_schema(row->pronamespace);
  });
}

bool wants_call(Oid function) {
  const bool is_wanted = is_to_be_confined(function);
  has_prevented_inlining |= is_wanted;
  return is_wanted;
}

Oid role_for_call(FunctionCallInfo call) {
  if (CALLED_AS_TRIGGER(call)) return reinterpret_cast<TriggerData*>(call->context)->tg_relation->rd_rel->relowner;
  return OidIsValid(current_row.owner) ? current_row.owner
                                       : pg::cached<Form_pg_proc>(PROCOID, call->flinfo->fn_oid)->proowner;
}

Datum call_confined(PG_FUNCTION_ARGS) {
  const PGFunction function = fcinfo->flinfo->fn_addr = intercepted;
  return pg::entry([&] {
    std::optional<Confinement> confinement;
    if (const Oid role = role_for_call(fcinfo); should_run_as(role)) confinement.emplace(role, 0);
    return PG(function(fcinfo));
  });
}

// The hook is not given the call's arguments, so it puts a function that is in the place of the one that is called.
void intercept_call(FmgrHookEventType event, FmgrInfo* function) {
  if (event == FHET_START && is_to_be_confined(function->fn_oid))
    intercepted = std::exchange(function->fn_addr, call_confined);
}

}  // namespace

void confine_owners_code() {
  pg::listen_to_rows({.begin = choose_role_for_row, .end = forget_role_for_row});
  pg::listen(pg::Phase::owners_code, {.wants_call = wants_call, .call = intercept_call, .transaction = on_transaction});
}

void confine_rest_of_update(Oid table) {
  const auto traits = traits_for_rows(table);
  if (!current_row.has_right_role && traits->has_generating_calls) confine_whole_row(table, traits->owners_of_code);
}

void forget_confined_expressions(Node* statement) {
  const auto* index = AS(IndexStmt, statement);
  const bool matches_indexes =
      pg::has_subcommand(statement, {AT_AttachPartition}) ||
      (index != nullptr && PG(get_rel_relkind(pg::find_relation(index->relation))) == RELKIND_PARTITIONED_TABLE);
  if (matches_indexes && std::exchange(has_prevented_inlining, false)) PG(InvalidateSystemCaches());
}

bool would_gain_privileges(Oid role, Oid subscription_owner) {
  return !PG(pg::compat::can_become(role, subscription_owner));
}

}  // namespace ddlrepl::subscription
