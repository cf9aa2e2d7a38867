// What differs between PostgreSQL 14 and 18. All of these are plain server calls: guard them.
#pragma once

#include "pg/server.hpp"

extern "C" {
#include "catalog/pg_subscription.h"
#include "executor/executor.h"
#include "replication/walreceiver.h"
}

namespace ddlrepl::pg::compat {

constexpr int kMajor = PG_VERSION_NUM / 10000;

Oid file_of(Relation relation);
void replace_file(Relation relation);  // with an empty one, until rollback
void reindex(Oid table, int flags);
void index_row(ResultRelInfo* table, TupleTableSlot* row, EState* state);
TimeLineID timeline();
bool can_become(Oid member, Oid role);
Node* string_constant(const char* value);  // a null one for nullptr
List* analyze(RawStmt* statement, const char* source);
void run_atomic(DoStmt* block);
List* explicit_search_path();  // unlike fetch_search_path, it never creates the temporary schema
bool walk(Node* expression, bool (*visit)(Node*, void*), void* context);
bool walk_raw(Node* tree, bool (*visit)(Node*, void*), void* context);  // likewise, before analysis
Oid extension_schema(Oid extension);
List* all_settings();  // of config_generic
bool holds_lock(const LOCKTAG& tag, LOCKMODE mode);

bool publishes_schema(Oid publication, Oid schema);
List* published_schemas(Oid publication);
bool has_column_list(Oid publication, Oid table);
bool is_filtered(Oid publication, Oid table);  // by a column list or a row filter
bool replaces_tables(const AlterPublicationStmt* statement);
void refresh_published_partitions();  // after ATTACH or DETACH
bool full_identity_needs_generated_columns(Relation table, Oid publication);

List* subscription_tables(Oid subscription, bool only_unready);
bool may_be_copying();  // in an apply worker; cheap where the server keeps the answer
void add_subscription_table(Oid subscription, Oid table, char state, XLogRecPtr lsn);
void set_subscription_table(Oid subscription, Oid table, char state, XLogRecPtr lsn);
void copy_origin_name(Oid subscription, Oid table, char* name);  // NAMEDATALEN bytes
WalReceiverConn* connect_publisher(const Subscription* subscription, char** error);
bool takes_only_local_changes(Oid subscription);  // origin = none
void restart_worker();
bool refreshes(const AlterSubscriptionStmt* statement);

}  // namespace ddlrepl::pg::compat
