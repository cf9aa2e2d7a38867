// What differs between versions in the workers and statements of logical replication. These are plain server calls:
// guard them.
#pragma once

#include "pg/server.hpp"

struct Subscription;

namespace ddlrepl::pg::compat {

bool is_parallel_apply_worker();

// In an apply worker: whether its subscription prepares transactions, and whether it may apply them in parallel.
bool applies_two_phase();
bool applies_in_parallel();

bool applies_streams();  // of open transactions, in either way
bool has_two_phase(Oid subscription);

// Whether the server stores the subscription's rows as its owner, and not as each table's. It cannot fail.
bool stores_rows_as_owner(const Subscription& subscription);
void store_rows_as_owner();  // in this worker, until it reads its subscription again

bool is_being_copied(Oid subscription, Oid table);  // A worker has been started for it.

// The RangeVars of ADD TABLE or DROP TABLE. The list is empty if the statement does anything else.
List* tables_added_or_dropped(const AlterPublicationStmt* statement);

// The names of the schemas in TABLES IN SCHEMA, as C strings.
List* schemas_named_by(const AlterPublicationStmt* statement);

// A plain server call: guard it. A concurrent build commits, and leaves a new transaction open.
void define_index(Oid table, IndexStmt* statement, bool skip_build);

void rebuild_index(Oid index);  // It does nothing if the index is gone.

}  // namespace ddlrepl::pg::compat
