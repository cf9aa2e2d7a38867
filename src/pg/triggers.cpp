#include <array>

#include "pg/triggers.hpp"

#include "pg/catalog_rows.hpp"

extern "C" {
#include "catalog/catalog.h"
#include "commands/trigger.h"
}

namespace ddlrepl::pg {
namespace {

void note_that_table_has_triggers(Oid table) {
  const OpenRelation classes(RelationRelationId, RowExclusiveLock);
  guarded([&] {
    HeapTuple row = SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(table));
    if (!std::exchange(form<Form_pg_class>(row)->relhastriggers, true))
      CatalogTupleUpdate(classes.get(), &row->t_self, row);
    CacheInvalidateRelcacheByRelid(table);
  });
}

void change_trigger(Oid trigger, const std::function<void(FormData_pg_trigger&)>& change) {
  const OpenRelation catalog(TriggerRelationId, RowExclusiveLock);
  HeapTuple row = PG(get_catalog_object_by_oid(catalog.get(), Anum_pg_trigger_oid, trigger));
  if (row == nullptr) return;
  change(*form<Form_pg_trigger>(row));
  guarded([&] {
    CatalogTupleUpdate(catalog.get(), &row->t_self, row);
    CacheInvalidateRelcacheByRelid(form<Form_pg_trigger>(row)->tgrelid);
    CommandCounterIncrement();
  });
}

}  // namespace

FormData_pg_trigger* trigger_row(Oid trigger) {
  const std::optional<CatalogRow> row = row_of({TriggerRelationId, trigger, 0});
  return row ? row->form<Form_pg_trigger>() : nullptr;
}

void set_trigger_enabled(Oid trigger, char enabled) {
  change_trigger(trigger, [&](FormData_pg_trigger& row) { row.tgenabled = enabled; });
}

void set_trigger_name(Oid trigger, const std::string& name) {
  change_trigger(trigger, [&](FormData_pg_trigger& row) { namestrcpy(&row.tgname, name.c_str()); });
}

void add_internal_trigger(Oid table, const char* name, int16 type, Oid function, char enabled) {
  PG(LockRelationOid(table, ShareUpdateExclusiveLock));
  if (!is_table(table)) return;
  const OpenRelation catalog(TriggerRelationId, RowExclusiveLock);
  const Oid trigger = PG(GetNewOidWithIndex(catalog.get(), TriggerOidIndexId, Anum_pg_trigger_oid));
  NameData full_name;
  namestrcpy(&full_name, name);
  std::array<Datum, Natts_pg_trigger> values{};
  std::array<bool, Natts_pg_trigger> nulls{};
  values[Anum_pg_trigger_oid - 1] = ObjectIdGetDatum(trigger);
  values[Anum_pg_trigger_tgrelid - 1] = ObjectIdGetDatum(table);
  values[Anum_pg_trigger_tgname - 1] = NameGetDatum(&full_name);
  values[Anum_pg_trigger_tgfoid - 1] = ObjectIdGetDatum(function);
  values[Anum_pg_trigger_tgtype - 1] = Int16GetDatum(type);
  values[Anum_pg_trigger_tgenabled - 1] = CharGetDatum(enabled);
  values[Anum_pg_trigger_tgisinternal - 1] = BoolGetDatum(true);
  values[Anum_pg_trigger_tgattr - 1] = PointerGetDatum(PG(buildint2vector(nullptr, 0)));
  values[Anum_pg_trigger_tgargs - 1] = PointerGetDatum(PG(cstring_to_text("")));
  for (int column : {Anum_pg_trigger_tgqual, Anum_pg_trigger_tgoldtable, Anum_pg_trigger_tgnewtable})
    nulls.at(column - 1) = true;
  PG(CatalogTupleInsert(catalog.get(), heap_form_tuple(RelationGetDescr(catalog.get()), values.data(), nulls.data())));
  const ObjectAddress address{TriggerRelationId, trigger, 0};
  for (const ObjectAddress& owner : {relation_address(table), ObjectAddress{ProcedureRelationId, function, 0}})
    PG(recordDependencyOn(&address, &owner, DEPENDENCY_AUTO));
  note_that_table_has_triggers(table);
  PG(CommandCounterIncrement());
}

const TriggerData& internal_trigger_call(FunctionCallInfo call) {
  const auto* trigger = CALLED_AS_TRIGGER(call) ? reinterpret_cast<TriggerData*>(call->context) : nullptr;
  if (trigger == nullptr || !trigger->tg_trigger->tgisinternal)
    fail({.sqlstate = ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED,
          .text = "ddlrepl." + str(PG(get_func_name(call->flinfo->fn_oid))) +
                  " is only for triggers that ddlrepl creates"});
  return *trigger;
}

void remove_trigger(Oid trigger) {
  const OpenRelation catalog(TriggerRelationId, RowExclusiveLock);
  Scan scan(catalog, TriggerOidIndexId, {{Anum_pg_trigger_oid, F_OIDEQ, ObjectIdGetDatum(trigger)}}, nullptr);
  HeapTuple row = scan.next();
  if (row == nullptr) return;
  guarded([&] {
    CatalogTupleDelete(catalog.get(), &row->t_self);
    deleteDependencyRecordsFor(TriggerRelationId, trigger, false);
    CacheInvalidateRelcacheByRelid(form<Form_pg_trigger>(row)->tgrelid);
    CommandCounterIncrement();
  });
}

}  // namespace ddlrepl::pg
