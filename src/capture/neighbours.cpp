#include "capture/neighbours.hpp"

#include "catalog/publications.hpp"
#include "core/neighbours.hpp"
#include "pg/relations.hpp"
#include "pg/sql.hpp"
#include "store/extension.hpp"

extern "C" {
#include "pgstat.h"
#include "storage/bufmgr.h"
}

namespace ddlrepl::capture {
namespace {

XLogRecPtr last_change_of(Relation table) {
  XLogRecPtr last = InvalidXLogRecPtr;
  pg::guarded([&] {
    for (BlockNumber block = 0; block < RelationGetNumberOfBlocks(table); block++) {
      const Buffer buffer = ReadBuffer(table, block);
      LockBuffer(buffer, BUFFER_LOCK_SHARE);
      last = std::max(last, BufferGetLSNAtomic(buffer));
      UnlockReleaseBuffer(buffer);
    }
  });
  return last;
}

}  // namespace

// Where ddlrepl publishes or subscribes already, its tables have had their rows.
void refuse_to_stop_plain_subscribers(const std::string& publication) {
  if (catalog::any_captures(*catalog::publications())) return;
  const store::OwnTablesAccess access;
  if (!pg::query("SELECT FROM ddlrepl.replay_log LIMIT 1").empty()) return;
  PG(pgstat_clear_snapshot());
  const Datum own = pg::to_text_array({publication});
  for (const core::Strings& row : pg::query(core::kEndangeredPublications, {pg::text_of(own, TEXTARRAYOID)}))
    pg::fail({.sqlstate = ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
              .text = row[0],
              .hint = row[2],
              .detail = row[1] + "  If they all have the extension, call ddlrepl.publish with share_events => true."});
}

// Decoding fails for good at a change to a table with user_catalog_table that has been dropped since.
void refuse_to_stop_lagging_slots(const ObjectAddress& dropped) {
  if (!pg::is_relation(dropped) || dropped.objectId != pg::find_relation({store::kSchema, "publications"})) return;
  const pg::OpenRelation table(dropped.objectId, AccessShareLock);
  if (!RelationIsUsedAsCatalogTable(table.get())) return;
  const core::Strings slots = pg::query_column(
      "SELECT format('\"%s\"', slot_name) FROM pg_replication_slots WHERE database = current_database() "
      "AND wal_status <> 'lost' AND confirmed_flush_lsn - '0/0' < $1::numeric ORDER BY 1",
      {std::to_string(last_change_of(table.get()))});
  if (slots.empty()) return;
  pg::fail(
      {.sqlstate = ERRCODE_OBJECT_IN_USE,
       .text = "cannot drop extension \"ddlrepl\" while replication slot " + core::join(slots, ", ") + " is behind",
       .hint = "Let its consumer catch up, or drop the slot.",
       .detail = "The slot has yet to decode a change to ddlrepl.publications, and could never do so afterwards."});
}

}  // namespace ddlrepl::capture
