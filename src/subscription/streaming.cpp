#include <csignal>

#include "subscription/streaming.hpp"

#include "pg/background.hpp"
#include "pg/compat_replication.hpp"
#include "pg/nodes.hpp"
#include "pg/relations.hpp"
#include "pg/sql.hpp"
#include "store/extension.hpp"
#include "subscription/peers.hpp"
#include "subscription/publisher.hpp"

extern "C" {
#include "replication/origin.h"
#include "replication/worker_internal.h"
#include "storage/proc.h"
}

namespace ddlrepl::subscription {
namespace {

// The column is a boolean before PostgreSQL 16, and a letter from then on.
bool streams(Oid subscription) {
  const char mode = pg::cached<Form_pg_subscription>(SUBSCRIPTIONOID, subscription)->substream;
  return mode != '\0' && mode != 'f';
}

void turn_streaming_off(Oid subscription) {
  set_subscription_column(subscription, Anum_pg_subscription_substream,
                          pg::compat::kMajor < 16 ? BoolGetDatum(false) : CharGetDatum('f'));
}

// A new WAL sender knows the setting only if the library is preloaded, and the function has come with the repair. On 14
// it heeds session_preload_libraries too, which an older sender has not seen.
constexpr const char* kRepairsStreams = R"(
  SELECT name FROM pg_settings, pg_proc WHERE name = 'ddlrepl.capture' AND prosrc = 'ddlrepl_load_library'
    AND (current_setting('server_version_num')::integer >= 150000 OR NOT EXISTS (
      SELECT FROM pg_db_role_setting JOIN pg_database d ON d.oid = setdatabase, unnest(setconfig) entry
      WHERE datname = current_database() AND entry ~ '^session_preload_libraries=.*ddlrepl')))";

bool publisher_repairs_streams(const Subscription& subscription) {
  const Publisher publisher(subscription);
  return publisher.connected() && !publisher.query(kRepairsStreams, 1).empty();
}

void end_streaming(Oid subscription) {
  turn_streaming_off(subscription);
  pg::report(
      WARNING,
      {.sqlstate = ERRCODE_WARNING,
       .text = "ddlrepl has turned streaming off for subscription " + pg::quoted(subscription_name(subscription)),
       .hint = "To stream, add ddlrepl 1.2 or later to the publisher's shared_preload_libraries.",
       .detail = "Without it, the publisher can send a streamed transaction's rows with a table's old columns."});
}

// The signal ends it without an error, which would set off disable_on_error.
void end_leader(Oid subscription) {
  pg::guarded([&] {
    LWLockAcquire(LogicalRepWorkerLock, LW_SHARED);
    if (const LogicalRepWorker* leader = logicalrep_worker_find(subscription, InvalidOid, true))
      kill(leader->proc->pid, SIGTERM);
    LWLockRelease(LogicalRepWorkerLock);
  });
}

}  // namespace

void stream_only_on_request(const CreateSubscriptionStmt* statement) {
  const Oid subscription = PG(get_subscription_oid(statement->subname, false));
  if (!pg::has_option(statement->options, "streaming") && streams(subscription)) turn_streaming_off(subscription);
}

void end_unsafe_streaming(const AlterSubscriptionStmt* statement) {
  const Oid subscription = PG(get_subscription_oid(statement->subname, false));
  if (!pg::has_option(statement->options, "streaming") || !streams(subscription)) return;
  const bool has_had_events = [&] {
    const store::OwnTablesAccess access;
    return !pg::query("SELECT FROM ddlrepl.replay_log WHERE subscription = $1::name LIMIT 1", {statement->subname})
                .empty();
  }();
  if (has_had_events && !publisher_repairs_streams(*PG(GetSubscription(subscription, false))))
    end_streaming(subscription);
}

// The change is a transaction of its own, because the event's may be prepared, or be applied beside others.
void restart_if_streaming_is_unsafe() {
  static bool has_looked = false;
  const Oid subscription = my_subscription().oid;
  if (std::exchange(has_looked, true) || !pg::compat::applies_streams() || publisher_repairs_streams(my_subscription()))
    return;
  start_worker_again([&] {
    if (streams(subscription)) end_streaming(subscription);
  });
}

void start_worker_again(const std::function<void()>& change) {
  const Oid subscription = my_subscription().oid;
  error_context_stack = nullptr;
  replorigin_session_origin = InvalidRepOriginId;
  MemoryContextSwitchTo(TopMemoryContext);
  PG(AbortOutOfAnyTransaction());
  pg::in_transaction(change);
  if (pg::compat::is_parallel_apply_worker()) end_leader(subscription);
  PG(pg::compat::restart_worker());
}

// The script of version 1.1 calls this.
SQL_FUNCTION(ddlrepl_warn_of_streaming) { PG_RETURN_VOID(); }

}  // namespace ddlrepl::subscription
