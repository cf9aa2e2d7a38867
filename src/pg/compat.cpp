#include "pg/compat.hpp"

extern "C" {
#include "access/genam.h"
#include "access/table.h"
#include "access/xlog.h"
#include "catalog/partition.h"
#include "catalog/pg_publication_rel.h"
#include "catalog/pg_subscription_rel.h"
#include "replication/logicallauncher.h"
#include "replication/worker_internal.h"
#include "storage/ipc.h"
#include "utils/guc_tables.h"
}

namespace ddlrepl::pg::compat {

#if PG_VERSION_NUM >= 150000

bool may_be_copying() { return !AllTablesyncsReady(); }

TimeLineID timeline() { return GetWALInsertionTimeLine(); }

Node* string_constant(const char* value) {
  A_Const* constant = makeNode(A_Const);
  constant->location = -1;
  constant->isnull = value == nullptr;
  if (value != nullptr) constant->val.sval = *makeString(pstrdup(value));
  return reinterpret_cast<Node*>(constant);
}

List* analyze(RawStmt* statement, const char* source) {
  return pg_analyze_and_rewrite_fixedparams(statement, source, nullptr, 0, nullptr);
}

bool publishes_schema(Oid publication, Oid schema) {
  return SearchSysCacheExists2(PUBLICATIONNAMESPACEMAP, ObjectIdGetDatum(schema), ObjectIdGetDatum(publication));
}

List* published_schemas(Oid publication) { return GetPublicationSchemas(publication); }

static bool has_listing_option(Oid publication, Oid table, int column) {
  HeapTuple row = SearchSysCache2(PUBLICATIONRELMAP, ObjectIdGetDatum(table), ObjectIdGetDatum(publication));
  if (row == nullptr) return false;
  const bool result = !heap_attisnull(row, column, nullptr);
  ReleaseSysCache(row);
  return result;
}

bool has_column_list(Oid publication, Oid table) {
  return has_listing_option(publication, table, Anum_pg_publication_rel_prattrs);
}

bool is_filtered(Oid publication, Oid table) {
  return has_column_list(publication, table) || has_listing_option(publication, table, Anum_pg_publication_rel_prqual);
}

bool replaces_tables(const AlterPublicationStmt* statement) {
  return statement->options == NIL && statement->action == AP_SetObjects;
}

void refresh_published_partitions() {}

void run_atomic(DoStmt* block) { ExecuteDoStmt(make_parsestate(nullptr), block, true); }

#else

bool may_be_copying() { return true; }

TimeLineID timeline() { return ThisTimeLineID; }

Node* string_constant(const char* value) {
  A_Const* constant = makeNode(A_Const);
  constant->location = -1;
  constant->val.type = T_Null;
  if (value != nullptr) constant->val = *makeString(pstrdup(value));
  return reinterpret_cast<Node*>(constant);
}

List* analyze(RawStmt* statement, const char* source) {
  return pg_analyze_and_rewrite(statement, source, nullptr, 0, nullptr);
}

bool publishes_schema(Oid, Oid) { return false; }
List* published_schemas(Oid) { return NIL; }
bool has_column_list(Oid, Oid) { return false; }
bool is_filtered(Oid, Oid) { return false; }
bool replaces_tables(const AlterPublicationStmt* statement) {
  return statement->options == NIL && statement->tableAction == DEFELEM_SET;
}

void run_atomic(DoStmt* block) { ExecuteDoStmt(block, true); }

// pgoutput of 14 remembers whether a table is published until a publication changes.
void refresh_published_partitions() {
  CacheInvalidateCatalog(PublicationRelationId);
  GetCurrentCommandId(true);
  CommandCounterIncrement();
}

#endif

#if PG_VERSION_NUM >= 160000

Oid file_of(Relation relation) { return relation->rd_locator.relNumber; }
void replace_file(Relation relation) { RelationSetNewRelfilenumber(relation, relation->rd_rel->relpersistence); }
bool can_become(Oid member, Oid role) { return member_can_set_role(member, role); }
List* subscription_tables(Oid subscription, bool only_unready) {
  return GetSubscriptionRelations(subscription, only_unready);
}

void index_row(ResultRelInfo* table, TupleTableSlot* row, EState* state) {
  ExecInsertIndexTuples(table, row, state, false, false, nullptr, NIL, false);
}

void copy_origin_name(Oid subscription, Oid table, char* name) {
  ReplicationOriginNameForLogicalRep(subscription, table, name, NAMEDATALEN);
}

#else

Oid file_of(Relation relation) { return relation->rd_node.relNode; }
void replace_file(Relation relation) { RelationSetNewRelfilenode(relation, relation->rd_rel->relpersistence); }
bool can_become(Oid member, Oid role) { return is_member_of_role(member, role); }
List* subscription_tables(Oid subscription, bool only_unready) {
  return only_unready ? GetSubscriptionNotReadyRelations(subscription) : GetSubscriptionRelations(subscription);
}

void index_row(ResultRelInfo* table, TupleTableSlot* row, EState* state) {
  ExecInsertIndexTuples(table, row, state, false, false, nullptr, NIL);
}

void copy_origin_name(Oid subscription, Oid table, char* name) {
  ReplicationOriginNameForTablesync(subscription, table, name, NAMEDATALEN);
}

#endif

void reindex(Oid table, int flags) {
  ReindexParams params{};
#if PG_VERSION_NUM >= 170000
  reindex_relation(nullptr, table, flags, &params);
#else
  reindex_relation(table, flags, &params);
#endif
}

bool walk(Node* expression, bool (*visit)(Node*, void*), void* context) {
#if PG_VERSION_NUM >= 160000
  return expression_tree_walker(expression, visit, context);
#else
  return expression_tree_walker(expression, reinterpret_cast<bool (*)()>(reinterpret_cast<void (*)()>(visit)), context);
#endif
}

bool walk_raw(Node* tree, bool (*visit)(Node*, void*), void* context) {
#if PG_VERSION_NUM >= 160000
  return raw_expression_tree_walker(tree, visit, context);
#else
  return raw_expression_tree_walker(tree, reinterpret_cast<bool (*)()>(reinterpret_cast<void (*)()>(visit)), context);
#endif
}

List* explicit_search_path() {
#if PG_VERSION_NUM >= 170000
  return GetSearchPathMatcher(CurrentMemoryContext)->schemas;
#else
  return GetOverrideSearchPath(CurrentMemoryContext)->schemas;
#endif
}

void add_subscription_table(Oid subscription, Oid table, char state, XLogRecPtr lsn) {
#if PG_VERSION_NUM >= 170000
  AddSubscriptionRelState(subscription, table, state, lsn, true);
#else
  AddSubscriptionRelState(subscription, table, state, lsn);
#endif
}

void set_subscription_table(Oid subscription, Oid table, char state, XLogRecPtr lsn) {
#if PG_VERSION_NUM >= 180000
  UpdateSubscriptionRelState(subscription, table, state, lsn, false);
#else
  UpdateSubscriptionRelState(subscription, table, state, lsn);
#endif
}

WalReceiverConn* connect_publisher(const Subscription* subscription, char** error) {
  load_file("libpqwalreceiver", false);
#if PG_VERSION_NUM >= 160000
  const bool password = subscription->passwordrequired && !superuser_arg(subscription->owner);
#endif
#if PG_VERSION_NUM >= 170000
  return walrcv_connect(subscription->conninfo, true, true, password, subscription->name, error);
#elif PG_VERSION_NUM >= 160000
  return walrcv_connect(subscription->conninfo, true, password, subscription->name, error);
#else
  return walrcv_connect(subscription->conninfo, true, subscription->name, error);
#endif
}

bool takes_only_local_changes([[maybe_unused]] Oid subscription) {
#if PG_VERSION_NUM >= 160000
  return pg_strcasecmp(GetSubscription(subscription, false)->origin, LOGICALREP_ORIGIN_NONE) == 0;
#else
  return false;
#endif
}

void restart_worker() {
#if PG_VERSION_NUM >= 160000
  ApplyLauncherForgetWorkerStartTime(MySubscription->oid);
#endif
  proc_exit(0);
}

List* all_settings() {
#if PG_VERSION_NUM >= 160000
  int count = 0;
  config_generic** settings = get_guc_variables(&count);
#else
  const int count = GetNumConfigOptions();
  config_generic** settings = get_guc_variables();
#endif
  List* all = NIL;
  for (int i = 0; i < count; i++) all = lappend(all, settings[i]);
  return all;
}

bool holds_lock(const LOCKTAG& tag, LOCKMODE mode) {
#if PG_VERSION_NUM >= 170000
  return LockHeldByMe(&tag, mode, false);
#else
  return LockHeldByMe(&tag, mode);
#endif
}

bool refreshes(const AlterSubscriptionStmt* statement) {
  if (statement->kind == ALTER_SUBSCRIPTION_REFRESH) return true;
  if (statement->publication == NIL) return false;
  for (int i = 0; i < list_length(statement->options); i++) {
    auto* option = list_nth_node(DefElem, statement->options, i);
    if (strcmp(option->defname, "refresh") == 0) return defGetBoolean(option);
  }
  return true;
}

// From 18 on, a replica identity may only hold generated columns that are published.
bool full_identity_needs_generated_columns([[maybe_unused]] Relation table, [[maybe_unused]] Oid publication) {
#if PG_VERSION_NUM >= 180000
  const TupleConstr* constraints = RelationGetDescr(table)->constr;
  return constraints != nullptr && (constraints->has_generated_virtual ||
                                    (constraints->has_generated_stored &&
                                     GetPublication(publication)->pubgencols_type != PUBLISH_GENCOLS_STORED));
#else
  return false;
#endif
}

// The server exports its own only from 16 on.
Oid extension_schema(Oid extension) {
  Relation catalog = table_open(ExtensionRelationId, AccessShareLock);
  HeapTuple row = get_catalog_object_by_oid(catalog, Anum_pg_extension_oid, extension);
  table_close(catalog, AccessShareLock);
  return row == nullptr ? InvalidOid : reinterpret_cast<Form_pg_extension>(GETSTRUCT(row))->extnamespace;
}

}  // namespace ddlrepl::pg::compat
