// A copy takes its snapshot first, and locks its table a moment later. It sees a statement that commits in between only
// in part: a rewritten table looks empty, and names and partitions are the new ones. The copy can also end before the
// stream has brought that statement, so that replay cannot start it again. So each copy checks itself, for
// that and for the other ways in which it can have the wrong rows.

#include "pg/relations.hpp"
#include "pg/triggers.hpp"
#include "subscription/catching_up.hpp"
#include "subscription/publisher.hpp"

extern "C" {
#include "commands/trigger.h"
#include "replication/logicalworker.h"
#include "replication/worker_internal.h"
#include "storage/ipc.h"
}

namespace ddlrepl::subscription {
namespace {

// What a table's rows, as COPY writes them, depend on: its files and partitions, the columns of its row type and of the
// types within that, and their labels. A partition that is attached again has another row in pg_inherits.
constexpr const char* kFacts = R"(
  tree(member, link) AS (
    SELECT oid, '' FROM copied
    UNION ALL
    SELECT inhrelid, i.xmin::text
    FROM tree JOIN pg_class c ON c.oid = member AND relkind = 'p' JOIN pg_inherits i ON inhparent = member),
  types(type) AS (
    SELECT reltype FROM copied
    UNION
    SELECT within FROM types JOIN pg_type t ON t.oid = type, LATERAL (
      VALUES (typelem), (typbasetype)
      UNION ALL SELECT atttypid FROM pg_attribute WHERE attrelid = typrelid
      UNION ALL SELECT rngsubtype FROM pg_range WHERE type IN (rngtypid, rngmultitypid)) parts(within)
    WHERE within >= 16384)
  SELECT array_agg((member, link, relfilenode) ORDER BY member)::text FROM tree JOIN pg_class c ON c.oid = member
  UNION ALL
  SELECT array_agg((attrelid, attnum, attname, atttypid) ORDER BY attrelid, attnum)::text
  FROM types JOIN pg_type t ON t.oid = type JOIN pg_attribute ON attrelid = typrelid
  UNION ALL
  SELECT (e.oid, enumlabel)::text FROM types JOIN pg_enum e ON enumtypid = type)";

// The worker's connection is still in the copy's transaction, and is left in another for the server to end.
bool has_changed_since_snapshot(const core::QualifiedName& table) {
  const Publisher publisher(LogRepWorkerWalRcvConn);
  const std::string facts =
      "SET LOCAL jit = off; WITH RECURSIVE copied AS (SELECT c.oid, reltype FROM pg_class c "
      "JOIN pg_namespace n ON n.oid = relnamespace WHERE nspname = " +
      pg::literal(table.schema) + " AND relname = " + pg::literal(table.name) + ")," + kFacts;
  const pg::Rows then = publisher.query(facts, 1);
  const pg::Rows now = publisher.query("COMMIT AND CHAIN;" + facts, 1);
  const std::set<core::Strings> still_true(now.begin(), now.end());
  return !std::ranges::all_of(then, [&](const core::Strings& fact) { return still_true.contains(fact); });
}

// COPY obeys the publisher's policies, and the stream does not.
void require_all_rows_visible(const core::QualifiedName& table) {
  if (Publisher(LogRepWorkerWalRcvConn)
          .query("SELECT '' FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE nspname = " +
                     pg::literal(table.schema) + " AND relname = " + pg::literal(table.name) +
                     " AND row_security_active(c.oid)",
                 1)
          .empty())
    return;
  pg::fail({.sqlstate = ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
            .text = "row security may have kept rows from the copy of table " + pg::quoted(table.text()),
            .hint = "On the publisher, give BYPASSRLS to the role with which the subscription connects."});
}

// The copy of a root has read such a partition's rows, and has stored them where they came from a second time.
void refuse_foreign_partitions(Oid table) {
  if (PG(get_rel_relkind(table)) != RELKIND_PARTITIONED_TABLE) return;
  for (Oid member : pg::with_descendants(table))
    if (PG(get_rel_relkind(member)) == RELKIND_FOREIGN_TABLE)
      pg::fail({.sqlstate = ERRCODE_FEATURE_NOT_SUPPORTED,
                .text = "cannot copy table " + pg::quoted(pg::name_of(table).text()) + ", whose partition " +
                        pg::quoted(pg::name_of(member).text()) + " is a foreign table",
                .hint = "On the publisher, turn publish_via_partition_root off, or detach that partition until the "
                        "copy has ended.",
                .detail = "The copy would write the foreign table's rows to its server a second time."});
}

}  // namespace

// Fires after the worker's COPY.
SQL_FUNCTION(ddlrepl_check_copy) {
  const TriggerData& trigger = pg::internal_trigger_call(fcinfo);
  const Oid table = RelationGetRelid(trigger.tg_relation);
  const bool ends_copy = IsLogicalWorker() && MyLogicalRepWorker->relid == table &&
                         MyLogicalRepWorker->relstate == SUBREL_STATE_DATASYNC &&
                         DatumGetInt32(PG(OidFunctionCall0(F_PG_TRIGGER_DEPTH))) == 1;
  if (!ends_copy) return PointerGetDatum(nullptr);
  refuse_foreign_partitions(table);
  require_all_rows_visible(pg::name_of(table));
  doubt_copy();
  if (!has_changed_since_snapshot(pg::name_of(table))) return PointerGetDatum(nullptr);
  pg::report(LOG, {.sqlstate = ERRCODE_SUCCESSFUL_COMPLETION,
                   .text = "the copy of table " + pg::quoted(pg::name_of(table).text()) +
                           " starts again after a schema change"});
  PG(proc_exit(0));  // An error would set off disable_on_error.
  return PointerGetDatum(nullptr);
}

}  // namespace ddlrepl::subscription
