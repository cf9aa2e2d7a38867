#include "subscription/role_refresh.hpp"

#include "catalog/role_changes.hpp"
#include "pg/session.hpp"
#include "store/fence_state.hpp"
#include "subscription/heartbeat.hpp"
#include "subscription/publisher.hpp"

namespace ddlrepl::subscription {
namespace {

bool is_wanted = false;

}  // namespace

void refresh_roles_at_commit() { is_wanted = true; }

void refresh_roles_if_wanted() {
  if (!std::exchange(is_wanted, false)) return;
  const Heartbeat heartbeat;
  const Publisher publisher(my_subscription());
  if (publisher.has_function("send_role_changes")) publisher.query("SELECT ddlrepl.send_role_changes()::text", 1);
}

// Any subscription's login may call this. It sends only what the next statement would.
SQL_FUNCTION(ddlrepl_send_role_changes) {
  if (!PG(has_rolreplication(GetUserId())) && !PG(superuser()))
    pg::fail({.sqlstate = ERRCODE_INSUFFICIENT_PRIVILEGE,
              .text = "permission denied for function send_role_changes",
              .hint = "It takes a role with the REPLICATION attribute."});
  if (XactReadOnly || store::is_fenced()) PG_RETURN_VOID();
  // The worker that asks may be the synchronous standby for which the commit would wait.
  PG(set_config_option("synchronous_commit", "local", PGC_USERSET, PGC_S_SESSION, GUC_ACTION_LOCAL, true, 0, false));
  catalog::send_cluster_changes(*catalog::publications());
  PG_RETURN_VOID();
}

}  // namespace ddlrepl::subscription
