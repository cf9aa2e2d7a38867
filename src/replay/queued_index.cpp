#include "replay/queued_index.hpp"

#include "core/json_fields.hpp"
#include "pg/jsonb.hpp"
#include "pg/nodes.hpp"
#include "pg/relations.hpp"
#include "store/extension.hpp"

extern "C" {
#include "parser/parse_utilcmd.h"
}

namespace ddlrepl::replay {

void QueuedIndex::add_to_queue(const core::Event& event) const {
  const store::OwnTablesAccess access;
  remove_from_queue();
  pg::query(
      "INSERT INTO ddlrepl.index_queue (relation, name, event_id, origin, definition, tablespace, author, settings, "
      "queued_at) VALUES ($1::oid, $2::name, $3::bigint, $4, $5, $6, $7::oid, $8::jsonb, clock_timestamp())",
      {std::to_string(table), name, std::to_string(event.id), event.origin, sql, tablespace, std::to_string(author),
       pg::text_of(pg::to_jsonb(core::json::write(settings)), JSONBOID)});
}

bool QueuedIndex::remove_from_queue() const {
  const store::OwnTablesAccess access;
  return !pg::query("DELETE FROM ddlrepl.index_queue WHERE relation = $1::oid AND name = $2::name RETURNING 1",
                    {std::to_string(table), name})
              .empty();
}

void QueuedIndex::note_failure(const std::string& error, int64 milliseconds_to_wait) const {
  const store::OwnTablesAccess access;
  pg::query(
      "UPDATE ddlrepl.index_queue SET error = $3, retry_at = clock_timestamp() + $4::bigint * interval '1 ms' "
      "WHERE relation = $1::oid AND name = $2::name",
      {std::to_string(table), name, error, std::to_string(milliseconds_to_wait)});
}

Oid QueuedIndex::find() const {
  const Oid index = pg::find_relation({pg::name_of(table).schema, name});
  return OidIsValid(index) && PG(IndexGetRelation(index, true)) == table ? index : InvalidOid;
}

IndexStmt* QueuedIndex::analyze(LOCKMODE lock) const {
  const auto statements = pg::parse(sql);
  auto* statement = statements.size() == 1 ? AS(IndexStmt, statements[0]->stmt) : nullptr;
  if (statement == nullptr)
    pg::fail({.sqlstate = ERRCODE_INVALID_PARAMETER_VALUE,
              .text = "the queued definition of index " + pg::quoted(name) + " is not CREATE INDEX",
              .hint = "Delete it from ddlrepl.index_queue."});
  PG(LockRelationOid(table, lock));
  const core::QualifiedName target = pg::name_of(table);
  return pg::guarded([&] {
    statement->relation = makeRangeVar(pstrdup(target.schema.c_str()), pstrdup(target.name.c_str()), -1);
    statement->idxname = pstrdup(name.c_str());
    statement->tableSpace = tablespace.empty() ? nullptr : pstrdup(tablespace.c_str());
    statement->if_not_exists = false;
    statement->concurrent = lock == ShareUpdateExclusiveLock;
    return transformIndexStmt(table, statement, sql.c_str());
  });
}

std::vector<QueuedIndex> queued_indexes() {
  const store::OwnTablesAccess access;
  std::vector<QueuedIndex> queue;
  for (const core::Strings& row :
       pg::query("SELECT relation::oid, name, definition, tablespace, author::oid, coalesce(retry_at <= "
                 "clock_timestamp(), true), "
                 "key, value FROM ddlrepl.index_queue, jsonb_each_text(settings) ORDER BY queued_at, 1, 2")) {
    if (queue.empty() || queue.back().table != pg::to_oid(row[0]) || queue.back().name != row[1])
      queue.push_back({.table = pg::to_oid(row[0]),
                       .name = row[1],
                       .sql = row[2],
                       .tablespace = row[3],
                       .author = pg::to_oid(row[4]),
                       .is_due = row[5] == "t"});
    queue.back().settings[row[6]] = row[7];
  }
  std::erase_if(queue,
                [](const QueuedIndex& index) { return !pg::is_table(index.table) && index.remove_from_queue(); });
  return queue;
}

}  // namespace ddlrepl::replay
