#include "subscription/loaders.hpp"

#include "catalog/dependents.hpp"
#include "pg/applied_rows.hpp"
#include "pg/catalog_rows.hpp"
#include "pg/compat_replication.hpp"
#include "pg/hooks.hpp"
#include "pg/triggers.hpp"
#include "store/extension.hpp"
#include "store/own_triggers.hpp"
#include "subscription/following.hpp"
#include "subscription/identical_rows.hpp"
#include "subscription/owners_code.hpp"
#include "subscription/table_traits.hpp"
#include "subscription/unfindable_rows.hpp"

extern "C" {
#include "commands/trigger.h"
#include "replication/logicalworker.h"
}

namespace ddlrepl::subscription {
namespace {

struct Loader {
  const char* name;
  int16 type;
};

constexpr int16 kBeforeRow = TRIGGER_TYPE_BEFORE | TRIGGER_TYPE_ROW;

// Triggers fire in the order of their names, and no name comes before these three.
constexpr Loader kOfChanges{"\1", kBeforeRow | TRIGGER_TYPE_UPDATE | TRIGGER_TYPE_DELETE};
constexpr Loader kOfInserts{"\1\1", kBeforeRow | TRIGGER_TYPE_INSERT};
constexpr Loader kOfStatements{"\1\1\1", TRIGGER_TYPE_BEFORE | TRIGGER_TYPE_INSERT | TRIGGER_TYPE_TRUNCATE};
constexpr Loader kOfUncheckedCopy{"ddlrepl_unchecked_copy",
                                  kBeforeRow | TRIGGER_TYPE_INSERT | TRIGGER_TYPE_UPDATE | TRIGGER_TYPE_DELETE};

constexpr const char* kPreloadHint = "Add ddlrepl to shared_preload_libraries on this subscriber, and restart it.";

bool workers_have_library = false;
bool looks_at_commit = false;
bool any_table_may_have_changed = false;

std::set<Oid>& changed_tables() {
  static auto* tables = new std::set<Oid>;  // never destroyed: invalidations arrive until the process ends
  return *tables;
}

// Invalid until the extension has been updated.
Oid loader_function() { return store::trigger_function("load_library"); }

// Of one table, or of all.
std::vector<FormData_pg_trigger*> loaders_of(std::optional<Oid> table) {
  return store::triggers_calling(loader_function(), table);
}

bool is_named(const FormData_pg_trigger* trigger, const char* name) {
  return strcmp(NameStr(trigger->tgname), name) == 0;
}

void add_loader(Oid table, const Loader& loader) {
  if (pg::is_table(table) &&
      std::ranges::none_of(loaders_of(table), [&](auto* trigger) { return is_named(trigger, loader.name); }))
    pg::add_internal_trigger(table, loader.name, loader.type, loader_function(), TRIGGER_FIRES_ON_REPLICA);
}

std::vector<Oid> with_partitions(Oid table) {
  return PG(get_rel_relkind(table)) == RELKIND_PARTITIONED_TABLE ? pg::with_descendants(table) : std::vector{table};
}

bool has_foreign_code(const TableTraits& traits, const Subscription& subscription) {
  return std::ranges::any_of(traits.owners_of_code,
                             [&](Oid owner) { return would_gain_privileges(owner, subscription.owner); });
}

void add_loaders_for(const Subscription& subscription, Oid table) {
  const Following state = following(subscription.oid, table);
  if (!state.active() || store::is_own_schema(PG(get_rel_namespace(table)))) return;
  const TableTraits traits = read_traits(table);
  const bool for_code =
      has_foreign_code(traits, subscription) && (traits.has_triggers || pg::compat::stores_rows_as_owner(subscription));
  const bool for_nulls = std::ranges::any_of(traits.searched_indexes, &SearchedIndex::hashes_nulls_of);
  const bool for_copy = state.awaits_copy() && PG(pg::compat::has_two_phase(subscription.oid));
  for (Oid member : with_partitions(table)) {
    if (for_code || for_nulls || traits.has_loose_equality) add_loader(member, kOfChanges);
    if (for_code || for_nulls) add_loader(member, kOfInserts);
    if (for_code) add_loader(member, kOfStatements);
    if (for_copy) add_loader(member, kOfUncheckedCopy);
  }
}

// Other sessions' temporary tables come here too, without end.
void note_changed_table(Oid table) {
  constexpr std::size_t kMostNoted = 10000;
  if (OidIsValid(table) && changed_tables().size() < kMostNoted)
    changed_tables().insert(table);
  else
    any_table_may_have_changed = true;
}

void add_loaders_to_changed_tables() {
  PG(CommandCounterIncrement());
  std::set<Oid> tables;
  for (Oid table : std::exchange(changed_tables(), {}))
    if (pg::is_table(table))
      for (Oid member : pg::with_ancestors(table)) tables.insert(member);
  if (std::exchange(any_table_may_have_changed, false))
    for (const auto& [table, state] : followed_tables(my_subscription().oid)) tables.insert(table);
  std::erase_if(tables, [](Oid table) { return !following(my_subscription().oid, table).active(); });
  const pg::Scratch scratch;
  if (const auto fault = find_unfindable_rows({tables.begin(), tables.end()})) pg::fail(*fault);
  for (Oid table : tables) add_loaders_for(my_subscription(), table);
}

void add_loaders_before_commit(XactEvent event) {
  if ((event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PRE_PREPARE) && std::exchange(looks_at_commit, false))
    pg::entry(add_loaders_to_changed_tables);
}

// A new check of a domain is no change of a table for the server.
void note_domain_check(ObjectAccessType access, const ObjectAddress& object) {
  if (!looks_at_commit || access != OAT_POST_CREATE || object.classId != ConstraintRelationId) return;
  pg::entry([&] {
    const pg::OpenRelation catalog(ConstraintRelationId, AccessShareLock);
    pg::Scan scan(catalog, ConstraintOidIndexId,
                  {{Anum_pg_constraint_oid, F_OIDEQ, ObjectIdGetDatum(object.objectId)}});
    HeapTuple row = scan.next();
    const Oid domain = row == nullptr ? InvalidOid : pg::form<Form_pg_constraint>(row)->contypid;
    if (OidIsValid(domain)) changed_tables().merge(catalog::holders_of_type(domain).tables);
  });
}

void keep_triggers_out_of_statement(const pg::Utility& utility) {
  if (!store::TriggersSetAside::is_needed_for(utility.planned->utilityStmt)) return utility.run();
  pg::entry([&] {
    const store::TriggersSetAside triggers(utility.planned->utilityStmt);
    PG(utility.run());
    triggers.put_back();
  });
}

// The table under whose name the publisher sends this one's rows.
Oid followed_as(Oid table) {
  for (Oid member : pg::with_ancestors(table))
    if (following(my_subscription().oid, member).active()) return member;
  return table;
}

void refuse_early_calls(Oid table, const TableTraits& traits) {
  if (traits.has_early_calls && pg::compat::stores_rows_as_owner(my_subscription()) &&
      has_foreign_code(traits, my_subscription()))
    pg::fail(
        {.sqlstate = ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
         .text = "cannot run the functions of table " + pg::quoted(pg::name_of(table).text()) +
                 " as its owner unless ddlrepl is preloaded",
         .hint = kPreloadHint,
         .detail = "One of them, such as the check of a domain, is called before the worker has loaded the library."});
}

// The worker has searched for its row by equality alone. Returns false if it has to search again.
bool has_found_identical_row(const TriggerData& trigger) {
  const Oid table = RelationGetRelid(trigger.tg_relation);
  if (TRIGGER_FIRED_BY_INSERT(trigger.tg_event) || !read_traits(table).has_loose_equality ||
      !has_equal_row(table, trigger.tg_trigslot))
    return true;
  if (!pg::repeat_message(TRIGGER_FIRED_BY_UPDATE(trigger.tg_event) ? LOGICAL_REP_MSG_UPDATE : LOGICAL_REP_MSG_DELETE))
    pg::fail(
        {.sqlstate = ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
         .text = "cannot tell equal rows of table " + pg::quoted(pg::name_of(table).text()) +
                 " apart unless ddlrepl is preloaded",
         .hint = std::string(kPreloadHint) + "  If the subscription has streaming on, turning that off may do too.",
         .detail = "The table has no key, and the worker has searched it before it has loaded the library."});
  return false;
}

// Returns whether the worker is to go on with the row.
bool catch_up_with_row(const TriggerData& trigger) {
  if (TRIGGER_FIRED_BY_TRUNCATE(trigger.tg_event) || !pg::may_have_missed_row()) return true;
  if (DatumGetInt32(PG(OidFunctionCall0(F_PG_TRIGGER_DEPTH))) > 1) return true;  // Another trigger writes this row.
  const Oid table = followed_as(RelationGetRelid(trigger.tg_relation));
  if (pg::notice_row(table) || !TRIGGER_FIRED_FOR_ROW(trigger.tg_event)) return true;
  const auto traits = traits_for_rows(table);
  if (traits == nullptr) return true;
  refuse_early_calls(table, *traits);
  if (!has_found_identical_row(trigger)) return false;
  if (TRIGGER_FIRED_BY_UPDATE(trigger.tg_event)) confine_rest_of_update(table);
  return true;
}

}  // namespace

void watch_for_loaders() {
  workers_have_library = process_shared_preload_libraries_in_progress;
  pg::listen(pg::Phase::loaders, {.utility = keep_triggers_out_of_statement,
                                  .object_access = note_domain_check,
                                  .transaction = add_loaders_before_commit});
}

bool all_workers_have_library() { return workers_have_library; }

void add_loaders(Oid oid) {
  if (workers_have_library || !OidIsValid(loader_function())) return;
  const pg::Scratch scratch;
  const Subscription& subscription = *PG(GetSubscription(oid, false));
  for (const auto& [table, state] : followed_tables(oid)) add_loaders_for(subscription, table);
}

void add_loaders_at_commit() {
  if (workers_have_library) return;
  looks_at_commit = true;
  static bool listening = false;
  if (std::exchange(listening, true)) return;
  any_table_may_have_changed = true;
  pg::on_catalog_change(note_changed_table);
}

void remove_loaders(Oid subscription) {
  if (!OidIsValid(subscription)) return;
  for (const FormData_pg_trigger* loader : loaders_of(std::nullopt))
    if (std::ranges::all_of(pg::with_ancestors(loader->tgrelid),
                            [&](Oid member) { return other_followers(subscription, member).empty(); }))
      pg::remove_trigger(loader->oid);
}

std::set<Oid> tables_with_unchecked_copies() {
  std::set<Oid> tables;
  for (const FormData_pg_trigger* loader : loaders_of(std::nullopt))
    if (is_named(loader, kOfUncheckedCopy.name)) tables.insert(loader->tgrelid);
  return tables;
}

bool has_unchecked_copy(Oid table) {
  return std::ranges::any_of(loaders_of(table), [](auto* loader) { return is_named(loader, kOfUncheckedCopy.name); });
}

void note_copy_checked(Oid table) {
  for (Oid member : with_partitions(table))
    for (const FormData_pg_trigger* loader : loaders_of(member))
      if (is_named(loader, kOfUncheckedCopy.name)) pg::remove_trigger(loader->oid);
}

SQL_FUNCTION(ddlrepl_load_library) {
  const TriggerData& trigger = pg::internal_trigger_call(fcinfo);
  if (IsLogicalWorker() && !catch_up_with_row(trigger)) return PointerGetDatum(nullptr);
  const bool updates = TRIGGER_FIRED_BY_UPDATE(trigger.tg_event);
  if (IsLogicalWorker() && TRIGGER_FIRED_FOR_ROW(trigger.tg_event) && !TRIGGER_FIRED_BY_DELETE(trigger.tg_event))
    refuse_unfindable_row(RelationGetRelid(trigger.tg_relation), updates ? trigger.tg_newslot : trigger.tg_trigslot);
  return PointerGetDatum(updates ? trigger.tg_newtuple : trigger.tg_trigtuple);
}

}  // namespace ddlrepl::subscription
