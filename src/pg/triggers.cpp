#include "pg/triggers.hpp"

#include "pg/catalog_rows.hpp"

namespace ddlrepl::pg {

FormData_pg_trigger* trigger_row(Oid trigger) {
  const std::optional<CatalogRow> row = row_of({TriggerRelationId, trigger, 0});
  return row ? row->form<Form_pg_trigger>() : nullptr;
}

void set_trigger_enabled(Oid trigger, char enabled) {
  const OpenRelation catalog(TriggerRelationId, RowExclusiveLock);
  HeapTuple row = PG(get_catalog_object_by_oid(catalog.get(), Anum_pg_trigger_oid, trigger));
  if (row == nullptr) return;
  guarded([&] {
    form<Form_pg_trigger>(row)->tgenabled = enabled;
    CatalogTupleUpdate(catalog.get(), &row->t_self, row);
    CacheInvalidateRelcacheByRelid(form<Form_pg_trigger>(row)->tgrelid);
    CommandCounterIncrement();
  });
}

}  // namespace ddlrepl::pg
