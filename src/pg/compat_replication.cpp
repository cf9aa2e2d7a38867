#include "pg/compat_replication.hpp"

extern "C" {
#include "catalog/pg_subscription.h"
#include "replication/worker_internal.h"
#include "storage/lwlock.h"
}

namespace ddlrepl::pg::compat {

#if PG_VERSION_NUM >= 160000
bool is_parallel_apply_worker() { return am_parallel_apply_worker(); }
bool applies_in_parallel() { return MySubscription->stream == LOGICALREP_STREAM_PARALLEL; }
bool applies_streams() { return MySubscription->stream != LOGICALREP_STREAM_OFF; }
bool stores_rows_as_owner(const Subscription& subscription) { return subscription.runasowner; }
void store_rows_as_owner() { MySubscription->runasowner = true; }
#else
bool is_parallel_apply_worker() { return false; }
bool applies_in_parallel() { return false; }
bool applies_streams() { return MySubscription->stream; }
bool stores_rows_as_owner(const Subscription&) { return true; }
void store_rows_as_owner() {}
#endif

#if PG_VERSION_NUM >= 150000
bool applies_two_phase() { return MySubscription->twophasestate == LOGICALREP_TWOPHASE_STATE_ENABLED; }
bool has_two_phase(Oid subscription) {
  return GetSubscription(subscription, false)->twophasestate == LOGICALREP_TWOPHASE_STATE_ENABLED;
}
#else
bool applies_two_phase() { return false; }
bool has_two_phase(Oid) { return false; }
#endif

bool is_being_copied(Oid subscription, Oid table) {
  LWLockAcquire(LogicalRepWorkerLock, LW_SHARED);
  const bool found = logicalrep_worker_find(subscription, table, false) != nullptr;
  LWLockRelease(LogicalRepWorkerLock);
  return found;
}

List* tables_added_or_dropped(const AlterPublicationStmt* statement) {
#if PG_VERSION_NUM >= 150000
  if (statement->action == AP_SetObjects) return NIL;
  List* tables = NIL;
  for (int i = 0; i < list_length(statement->pubobjects); i++) {
    const auto* object = list_nth_node(PublicationObjSpec, statement->pubobjects, i);
    if (object->pubobjtype != PUBLICATIONOBJ_TABLE) return NIL;
    tables = lappend(tables, object->pubtable->relation);
  }
  return tables;
#else
  return statement->tableAction == DEFELEM_SET ? NIL : statement->tables;
#endif
}

List* schemas_named_by([[maybe_unused]] const AlterPublicationStmt* statement) {
  List* names = NIL;
#if PG_VERSION_NUM >= 150000
  for (int i = 0; i < list_length(statement->pubobjects); i++) {
    const auto* object = list_nth_node(PublicationObjSpec, statement->pubobjects, i);
    if (object->pubobjtype == PUBLICATIONOBJ_TABLES_IN_SCHEMA) names = lappend(names, object->name);
  }
#endif
  return names;
}

void define_index(Oid table, IndexStmt* statement, bool skip_build) {
#if PG_VERSION_NUM >= 160000
  DefineIndex(table, statement, InvalidOid, InvalidOid, InvalidOid, -1, false, true, true, skip_build, true);
#else
  DefineIndex(table, statement, InvalidOid, InvalidOid, InvalidOid, false, true, true, skip_build, true);
#endif
  CommandCounterIncrement();
}

void rebuild_index(Oid index) {
  ReindexParams parameters{};
  parameters.options = REINDEXOPT_MISSING_OK;
#if PG_VERSION_NUM >= 170000
  reindex_index(nullptr, index, false, get_rel_persistence(index), &parameters);
#else
  reindex_index(index, false, get_rel_persistence(index), &parameters);
#endif
}

}  // namespace ddlrepl::pg::compat
