#include "subscription/streaming.hpp"

#include "pg/nodes.hpp"
#include "pg/relations.hpp"
#include "pg/sql.hpp"
#include "subscription/following.hpp"
#include "subscription/peers.hpp"

namespace ddlrepl::subscription {
namespace {

// The column is a boolean before PostgreSQL 16, and a letter from then on.
bool streams(Oid subscription) {
  const char mode = pg::cached<Form_pg_subscription>(SUBSCRIPTIONOID, subscription)->substream;
  return mode != '\0' && mode != 'f';
}

std::string turn_off(Oid subscription) {
  return "ALTER SUBSCRIPTION " + pg::identifier(subscription_name(subscription)) + " SET (streaming = off)";
}

constexpr const char* kFault =
    "If a streamed transaction rolls back to a savepoint while another session changes a table, PostgreSQL can send "
    "its later rows with the table's old columns.";

void warn_if_streaming(Oid subscription) {
  if (!streams(subscription)) return;
  pg::report(WARNING, {.sqlstate = ERRCODE_WARNING,
                       .text = "subscription " + pg::quoted(subscription_name(subscription)) +
                               " streams open transactions, so it can lose values unnoticed during a migration",
                       .hint = "Run " + turn_off(subscription) + '.',
                       .detail = kFault});
}

}  // namespace

void settle_streaming(const CreateSubscriptionStmt* statement) {
  const Oid subscription = PG(get_subscription_oid(statement->subname, false));
  if (pg::has_option(statement->options, "streaming")) return warn_if_streaming(subscription);
  if (!streams(subscription)) return;  // The server's default is to stream from 18 on.
  pg::query(turn_off(subscription));
  pg::report(NOTICE, {.sqlstate = ERRCODE_SUCCESSFUL_COMPLETION,
                      .text = "ddlrepl has turned streaming off for subscription " + pg::quoted(statement->subname),
                      .detail = kFault});
}

void settle_streaming(const AlterSubscriptionStmt* statement) {
  if (pg::has_option(statement->options, "streaming"))
    warn_if_streaming(PG(get_subscription_oid(statement->subname, false)));
}

SQL_FUNCTION(ddlrepl_warn_of_streaming) {
  for (Oid subscription : subscriptions_here()) warn_if_streaming(subscription);
  PG_RETURN_VOID();
}

}  // namespace ddlrepl::subscription
