#include "store/own_triggers.hpp"

#include "pg/catalog_rows.hpp"
#include "pg/locks.hpp"
#include "pg/nodes.hpp"
#include "pg/triggers.hpp"
#include "store/extension.hpp"

extern "C" {
#include "commands/tablecmds.h"
#include "commands/trigger.h"
}

namespace ddlrepl::store {

Oid trigger_function(const char* name) {
  if (!OidIsValid(PG(get_extension_oid("ddlrepl", true)))) return InvalidOid;
  return PG(GetSysCacheOid3(PROCNAMEARGSNSP, Anum_pg_proc_oid, CStringGetDatum(name),
                            PointerGetDatum(buildoidvector(nullptr, 0)),
                            ObjectIdGetDatum(get_namespace_oid(kSchema, true))));
}

std::vector<FormData_pg_trigger*> triggers_calling(Oid function, std::optional<Oid> table) {
  pg::ColumnValues keys{{Anum_pg_trigger_tgfoid, function}, {Anum_pg_trigger_tgisinternal, true}};
  if (table) keys.emplace_back(Anum_pg_trigger_tgrelid, *table);
  std::vector<FormData_pg_trigger*> triggers;
  for (const pg::CatalogRow& row : pg::catalog_rows(TriggerRelationId, keys))
    triggers.push_back(row.form<Form_pg_trigger>());
  return triggers;
}

void add_triggers(Oid function, std::initializer_list<TriggerForm> forms, std::vector<Oid> tables) {
  const auto has_them = [&](Oid table) { return !triggers_calling(function, table).empty(); };
  std::erase_if(tables, has_them);
  if (tables.empty()) return;
  pg::acquire_together([&] {
    std::vector<pg::Lock> locks;
    for (Oid table : tables) locks.push_back(pg::relation_lock(table, ShareUpdateExclusiveLock));
    return locks;
  });
  std::erase_if(tables, has_them);  // Another session may have been quicker.
  for (Oid table : tables)
    for (const TriggerForm& form : forms)
      pg::add_internal_trigger(table, form.name, form.type, function, TRIGGER_FIRES_ALWAYS);
}

bool TriggersSetAside::is_needed_for(Node* tree) {
  return pg::has_subcommand(tree, {AT_EnableTrigAll, AT_DisableTrigAll});
}

TriggersSetAside::TriggersSetAside(Node* tree) {
  if (!is_needed_for(tree) || !installed()) return;
  // This is the statement's own first step: the same lock, after the same check of privileges.
  auto* statement = AS(AlterTableStmt, tree);
  const Oid table = PG(AlterTableLookupRelation(statement, AlterTableGetLockLevel(statement->cmds)));
  if (!pg::is_table(table)) return;
  const bool is_partitioned = PG(get_rel_relkind(table)) == RELKIND_PARTITIONED_TABLE;
  for (Oid member : is_partitioned ? pg::with_descendants(table) : std::vector{table}) {
    for (const pg::CatalogRow& row : pg::catalog_rows(
             TriggerRelationId, {{Anum_pg_trigger_tgrelid, member}, {Anum_pg_trigger_tgisinternal, true}})) {
      const auto* trigger = row.form<Form_pg_trigger>();
      if (!is_own_schema(PG(get_func_namespace(trigger->tgfoid)))) continue;
      triggers_.push_back(
          {trigger->tgrelid, NameStr(trigger->tgname), trigger->tgtype, trigger->tgfoid, trigger->tgenabled});
      pg::remove_trigger(trigger->oid);
    }
  }
}

void TriggersSetAside::put_back() const {
  if (!triggers_.empty()) PG(CommandCounterIncrement());
  for (const Trigger& trigger : triggers_)
    if (std::ranges::none_of(triggers_calling(trigger.function, trigger.table),
                             [&](auto* present) { return trigger.name == NameStr(present->tgname); }))
      pg::add_internal_trigger(trigger.table, trigger.name.c_str(), trigger.type, trigger.function, trigger.enabled);
}

}  // namespace ddlrepl::store
