// A fault of the server makes streaming unsafe beside DDL. When the walsender streams a transaction and meets a
// savepoint that has been rolled back, it throws away what it had queued, and with that the news of any DDL that other
// sessions have committed meanwhile. It then decodes the transaction's later rows by the old definitions of their
// tables. A subscriber cannot tell such rows from right ones.
#pragma once

#include "pg/error.hpp"

namespace ddlrepl::subscription {

// Call these after CREATE SUBSCRIPTION and ALTER SUBSCRIPTION have run. Streaming stays off unless the user asks for
// it, and a user who asks gets a warning.
void settle_streaming(const CreateSubscriptionStmt* statement);
void settle_streaming(const AlterSubscriptionStmt* statement);

}  // namespace ddlrepl::subscription
