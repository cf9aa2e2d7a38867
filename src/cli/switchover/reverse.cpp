#include "cli/switchover/reverse.hpp"

#include "cli/clone/create.hpp"
#include "cli/clone/subscription.hpp"

namespace ddlrepl::cli::switchover {

std::string reverse_slot_name(Connection& old_primary) {
  return "ddlrepl_" + old_primary.value("SELECT ddlrepl.origin()");
}

bool publish_new_primary(SwitchoverNodes& nodes, const std::string& publication) {
  constexpr int kLockTimeoutSeconds = 10;
  if (missing_publications(nodes.new_primary, {publication}).empty()) return false;
  const bool roles = nodes.old_primary.holds("roles FROM ddlrepl.publications WHERE publication = $1", {publication});
  clone::publish_everything(nodes.new_primary, {publication}, roles, kLockTimeoutSeconds);
  return true;
}

// The slot is older than the switchover, so it also holds the transactions that came from the old primary. The position
// of the subscription's origin skips them. That position is not transactional, so the subscription is committed first.
void subscribe_old_primary(SwitchoverNodes& nodes, const SwitchoverJournal& journal, const CommandOptions& options) {
  Connection& old_primary = nodes.old_primary;
  const std::string find =
      "SELECT s.oid FROM pg_subscription s JOIN pg_database d ON d.oid = subdbid WHERE datname = current_database() "
      "AND subname = $1";
  if (old_primary.query(find, {journal.subscription}).empty()) {
    clone::create_detached_subscription(old_primary, journal.subscription,
                                        clone::subscription_connection(options, nodes.new_endpoint),
                                        {journal.publication}, journal.reverse_slot);
  }
  old_primary.query("SELECT pg_replication_origin_advance('pg_' || $1, $2)",
                    {old_primary.value(find, {journal.subscription}), journal.reverse_start});
  const Strings tables = tables_as_published(old_primary, publishes_via_root(nodes.new_primary, {journal.publication}));
  old_primary.query("BEGIN");
  clone::start_subscription(old_primary, journal.subscription, tables);
}

bool publishes_via_root(Connection& connection, const Strings& publications) {
  return connection.holds("bool_or(pubviaroot) FROM pg_publication WHERE pubname = ANY ($1)", {array_of(publications)});
}

// pg_publication_tables would lock the tables.
Strings tables_as_published(Connection& connection, bool via_root) {
  return connection.column(R"(
    SELECT format('%I.%I', nspname, relname) FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
    WHERE CASE WHEN $1 THEN relkind IN ('r', 'p') AND NOT relispartition ELSE relkind = 'r' END
      AND pg_relation_is_publishable(c.oid) AND nspname <> 'ddlrepl'
      AND NOT (nspname = 'sys' AND EXISTS (SELECT FROM pg_extension WHERE extname = 'babelfishpg_tsql')) ORDER BY 1)",
                           {via_root ? "true" : "false"});
}

}  // namespace ddlrepl::cli::switchover
