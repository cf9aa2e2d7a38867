// Makes up for a fault of the server that makes streaming unsafe beside DDL. When a WAL sender streams a transaction
// and meets a savepoint that has been rolled back since, it throws away what it had queued for the transaction, and
// with that the snapshots which tell of other sessions' DDL. It would then decode the transaction's later rows by the
// old definitions of their tables. So the transaction is given a new snapshot where the savepoint is rolled back.
#pragma once

#include "pg/compat_decoding.hpp"

namespace ddlrepl::pg {

// Call this while the sender tells of the rollback.
void renew_snapshot(LogicalDecodingContext& context, TransactionId transaction);

}  // namespace ddlrepl::pg
