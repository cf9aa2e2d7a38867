// ddlrepl.skip, override, approve and prune.

#include "pg/relations.hpp"
#include "pg/session.hpp"
#include "pg/sql.hpp"
#include "replay/ledger.hpp"
#include "store/extension.hpp"
#include "subscription/following.hpp"
#include "subscription/health.hpp"
#include "subscription/peers.hpp"

namespace ddlrepl::replay {
namespace {

struct Target {
  std::string origin;
  Oid subscription = InvalidOid;  // that it blocks
};

Target find_target(int64 id, const pg::Value& origin) {
  const auto subscriptions = subscription::subscriptions_here();
  if (subscriptions.empty())
    pg::fail({.sqlstate = ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
              .text = "this database has no subscription",
              .hint = "Call this on the subscriber."});
  std::map<std::string, Oid> candidates;
  for (Oid subscription : subscriptions)
    if (const auto failure = subscription::current_failure(subscription);
        failure && failure->event_id == id && (!origin || *origin == failure->origin))
      candidates[failure->origin] = subscription;
  if (candidates.size() == 1) return {candidates.begin()->first, candidates.begin()->second};
  if (origin) return {*origin};
  // An event that has not arrived yet: which publisher is meant is clear only if there is one.
  if (candidates.empty() && subscriptions.size() == 1) {
    const pg::Role owner(store::extension_owner());
    const auto origins = pg::query_column("SELECT DISTINCT origin FROM ddlrepl.replay_log LIMIT 2");
    if (origins.size() < 2) return {origins.empty() ? "" : origins[0]};
  }
  pg::fail({.sqlstate = ERRCODE_AMBIGUOUS_PARAMETER,
            .text = "event " + std::to_string(id) + " could come from more than one node",
            .hint = "Pass its origin too, as ddlrepl.status or the publisher's ddlrepl.ddl_events shows it."});
}

void decide(FunctionCallInfo fcinfo, const char* function, int origin_argument, core::Decision decision) {
  if (PG_ARGISNULL(0))
    pg::fail({.sqlstate = ERRCODE_NULL_VALUE_NOT_ALLOWED,
              .text = "the event is null",
              .hint = "Take its id from ddlrepl.status."});
  const int64 id = PG_GETARG_INT64(0);
  const auto owns = [](Oid subscription) {
    return PG(
        has_privs_of_role(GetUserId(), pg::cached<Form_pg_subscription>(SUBSCRIPTIONOID, subscription)->subowner));
  };
  const auto subscriptions = subscription::subscriptions_here();
  if (std::none_of(subscriptions.begin(), subscriptions.end(), owns)) store::require_superuser(function);
  const Target target =
      find_target(id, PG_ARGISNULL(origin_argument) ? pg::Value() : pg::text_of(PG_GETARG_DATUM(origin_argument)));
  if (!OidIsValid(target.subscription) || !owns(target.subscription)) store::require_superuser(function);
  store::require_current();
  decision.by = pg::role_name(GetUserId());
  const std::string event = "event " + std::to_string(id);

  const store::OwnTablesAccess access;
  if (!OidIsValid(target.subscription)) {
    if (!pg::query("SELECT FROM ddlrepl.replay_log WHERE event_id = $1::bigint AND origin = $2",
                   {std::to_string(id), target.origin})
             .empty())
      pg::fail({.sqlstate = ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
                .text = event + " has been dealt with already",
                .hint = "ddlrepl.replay_log says how; ddlrepl.status names the event that blocks, if any."});
    pg::report(
        WARNING,
        {.sqlstate = ERRCODE_WARNING,
         .text = event + " is not blocking a subscription",
         .hint = "The decision is kept for when it arrives.  To take it back, delete it from ddlrepl.decisions."});
  } else if (!pg::cached<Form_pg_subscription>(SUBSCRIPTIONOID, target.subscription)->subenabled) {
    pg::report(NOTICE, {.sqlstate = ERRCODE_SUCCESSFUL_COMPLETION,
                        .text = "subscription " + pg::quoted(subscription::subscription_name(target.subscription)) +
                                " is disabled",
                        .hint = "Run ALTER SUBSCRIPTION ... ENABLE to go on."});
  }
  if (const auto failure = subscription::current_failure(target.subscription)) decision.rule = failure->rule;
  store_decision(id, target.origin, decision);
}

// A line of the log also keeps a second subscription from running its event again. It goes only when every other
// subscription has passed the event, which shows in a later one that both have brought, or is known to hear from other
// origins only. Each subscription's last line from each origin stays, to tell which.
const char* const kPruneLog = R"(
WITH heard AS (SELECT subscription, origin, max(replayed_at) AS last FROM ddlrepl.replay_log GROUP BY 1, 2),
others AS (SELECT subname FROM pg_subscription WHERE subdbid = (SELECT oid FROM pg_database WHERE datname = current_database())),
limits AS (
  SELECT h.subscription, h.origin, min(CASE
    WHEN o.subname = h.subscription THEN h.last
    WHEN (o.subname, h.origin) IN (SELECT subscription, origin FROM heard) THEN coalesce((
      SELECT max(mine.replayed_at) FROM ddlrepl.replay_log mine JOIN ddlrepl.replay_log theirs USING (event_id, origin)
      WHERE origin = h.origin AND mine.subscription = h.subscription AND theirs.subscription = o.subname), '-infinity')
    WHEN o.subname IN (SELECT subscription FROM heard) THEN 'infinity'
    ELSE '-infinity' END) AS replayed_before,
    count(o.subname) FILTER (WHERE o.subname <> h.subscription) = 0 AS alone
  FROM heard h LEFT JOIN others o ON true GROUP BY 1, 2)
DELETE FROM ddlrepl.replay_log l USING limits
WHERE (l.subscription, l.origin) = (limits.subscription, limits.origin)
  AND l.replayed_at <= statement_timestamp() - $1::interval AND (alone OR l.replayed_at < replayed_before))";

}  // namespace

SQL_FUNCTION(ddlrepl_skip) {
  decide(fcinfo, "skip", 1, {.kind = core::Decision::Kind::skip});
  PG_RETURN_VOID();
}

SQL_FUNCTION(ddlrepl_approve) {
  decide(fcinfo, "approve", 1, {.kind = core::Decision::Kind::approve});
  PG_RETURN_VOID();
}

SQL_FUNCTION(ddlrepl_override) {
  if (PG_ARGISNULL(1))
    pg::fail({.sqlstate = ERRCODE_NULL_VALUE_NOT_ALLOWED,
              .text = "the SQL to run instead is null",
              .hint = "To run nothing, call ddlrepl.skip."});
  decide(fcinfo, "override", 2, {.kind = core::Decision::Kind::override, .sql = pg::text_of(PG_GETARG_DATUM(1))});
  PG_RETURN_VOID();
}

SQL_FUNCTION(ddlrepl_prune) {
  store::require_superuser("prune");
  const pg::Value age = PG_ARGISNULL(0) ? pg::Value() : PG(OidOutputFunctionCall(F_INTERVAL_OUT, PG_GETARG_DATUM(0)));
  if (pg::query_column("SELECT $1::interval >= '0'", {age}).at(0) != "t")
    pg::fail({.sqlstate = ERRCODE_INVALID_PARAMETER_VALUE,
              .text = "older_than must be an interval that is not negative",
              .hint = "For example '30 days'."});
  pg::query(
      "DELETE FROM ddlrepl.decisions d WHERE decided_at <= statement_timestamp() - $1::interval AND EXISTS ("
      "SELECT FROM ddlrepl.replay_log l WHERE l.event_id = d.event_id AND d.origin IN (l.origin, ''))",
      {age});
  pg::query(kPruneLog, {age});
  PG_RETURN_INT64(std::stoll(
      pg::query_column("WITH gone AS (DELETE FROM ddlrepl.ddl_events WHERE happened_at <= statement_timestamp() - "
                       "$1::interval RETURNING 1) SELECT count(*) FROM gone",
                       {age})
          .at(0)));
}

}  // namespace ddlrepl::replay
