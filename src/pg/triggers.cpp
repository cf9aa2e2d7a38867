#include "pg/triggers.hpp"

#include "pg/relations.hpp"

namespace ddlrepl::pg {
namespace {

HeapTuple copy_of(const OpenRelation& catalog, Oid trigger) {
  Scan scan(catalog, TriggerOidIndexId, {{Anum_pg_trigger_oid, F_OIDEQ, ObjectIdGetDatum(trigger)}}, nullptr);
  HeapTuple found = scan.next();
  return PG(heap_copytuple(found));
}

}  // namespace

FormData_pg_trigger* trigger_row(Oid trigger) {
  HeapTuple row = copy_of(OpenRelation(TriggerRelationId, AccessShareLock), trigger);
  return row == nullptr ? nullptr : form<Form_pg_trigger>(row);
}

void set_trigger_enabled(Oid trigger, char enabled) {
  const OpenRelation catalog(TriggerRelationId, RowExclusiveLock);
  HeapTuple row = copy_of(catalog, trigger);
  if (row == nullptr) return;
  guarded([&] {
    form<Form_pg_trigger>(row)->tgenabled = enabled;
    CatalogTupleUpdate(catalog.get(), &row->t_self, row);
    CacheInvalidateRelcacheByRelid(form<Form_pg_trigger>(row)->tgrelid);
    CommandCounterIncrement();
  });
}

}  // namespace ddlrepl::pg
