#include "subscription/old_senders.hpp"

#include "pg/wal_sender.hpp"
#include "subscription/streaming.hpp"

extern "C" {
#include "replication/worker_internal.h"
}

namespace ddlrepl::subscription {
namespace {

constexpr int kFirstSafeVersion = 150000;

// `process` is SQL for the ID of a WAL sender.
bool is_safe(const Publisher& publisher, const std::string& process) {
  return !publisher
              .query("SELECT '' WHERE current_setting('server_version_num')::integer >= " +
                         std::to_string(kFirstSafeVersion) +
                         " OR EXISTS (SELECT FROM pg_locks WHERE locktype = 'advisory' AND objsubid = " +
                         std::to_string(pg::kCompletingSenderLock) + " AND pid = " + process + ")",
                     1)
              .empty();
}

pg::Rows partitions_at_risk(const Subscription& subscription, const Publisher& publisher) {
  core::Strings names;
  for (const std::string& name : publications_of(subscription)) names.push_back(pg::literal(name));
  return publisher.query(
      "SELECT c.oid::regclass::text FROM pg_publication_tables t JOIN pg_namespace n ON nspname = schemaname "
      "JOIN pg_class root ON root.relnamespace = n.oid AND root.relname = tablename AND root.relkind = 'p', "
      "pg_partition_tree(root.oid) JOIN pg_class c ON c.oid = relid WHERE c.relreplident = 'f' "
      "AND EXISTS (SELECT FROM pg_attribute WHERE attrelid = c.oid AND atthasmissing AND NOT attisdropped) "
      "AND pubname IN (" +
          core::join(names, ", ") + ") ORDER BY 1 LIMIT 1",
      1);
}

}  // namespace

std::optional<pg::Message> find_lossy_sender(const Subscription& subscription, const Publisher& publisher) {
  if (is_safe(publisher, "pg_backend_pid()")) return std::nullopt;
  const pg::Rows partitions = partitions_at_risk(subscription, publisher);
  if (partitions.empty()) return std::nullopt;
  return pg::Message{
      .sqlstate = ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
      .text = "the publisher would lose changes to the older rows of partition " + partitions[0][0],
      .hint =
          "On the publisher, call ddlrepl.publish of version 1.2 or later.  If the subscription's role has "
          "session_preload_libraries of its own there, add ddlrepl to them.",
      .detail =
          "The partition has no key, and has gained a column with a default. Under publish_via_partition_root, "
          "PostgreSQL 14 sends NULL for that value unless its WAL sender has loaded ddlrepl."};
}

void require_safe_sender() {
  static bool is_known_safe = false;
  // A parallel apply worker has no connection, and no publisher of that age.
  if (is_known_safe || LogRepWorkerWalRcvConn == nullptr ||
      walrcv_server_version(LogRepWorkerWalRcvConn) >= kFirstSafeVersion)
    return;
  {
    const Publisher publisher(my_subscription());
    if (!publisher.connected()) return;
    is_known_safe = is_safe(publisher, "(SELECT active_pid FROM pg_replication_slots WHERE slot_name = " +
                                           pg::literal(my_subscription().slotname) + ")");
    if (is_known_safe) return;
    if (const auto fault = find_lossy_sender(my_subscription(), publisher)) pg::fail(*fault);
    if (!is_safe(publisher, "pg_backend_pid()")) return;
  }
  start_worker_again([] {});
}

}  // namespace ddlrepl::subscription
