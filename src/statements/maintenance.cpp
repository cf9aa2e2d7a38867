#include "statements/maintenance.hpp"

#include "catalog/definition.hpp"
#include "catalog/outbox.hpp"
#include "catalog/subjects.hpp"
#include "catalog/unseen_facts.hpp"
#include "pg/nodes.hpp"
#include "pg/relations.hpp"
#include "pg/session.hpp"
#include "pg/sql.hpp"
#include "statements/families.hpp"

namespace ddlrepl::statements {
namespace {

core::Strings clustered_indexes(Oid table) {
  if (!OidIsValid(table)) return {};
  return pg::query_column(
      "SELECT indexrelid FROM pg_index WHERE indisclustered "
      "AND indrelid IN (SELECT $1::oid UNION SELECT relid FROM pg_partition_tree($1::oid))",
      {std::to_string(table)});
}

// Each row has an index's OID and its name. REINDEX CONCURRENTLY keeps only the name.
pg::Rows indexes_in(const std::string& tablespace) {
  if (tablespace.empty()) return {};
  return pg::query(
      "SELECT c.oid, c.oid::regclass FROM pg_class c JOIN pg_index ON indexrelid = c.oid, pg_tablespace t, pg_database "
      "d "
      "WHERE indisvalid AND relkind = 'i' AND c.oid >= 16384 AND relnamespace <> 'pg_toast'::regnamespace AND spcname "
      "= $1::name "
      "AND datname = current_database() AND t.oid = CASE reltablespace WHEN 0 THEN dattablespace ELSE reltablespace "
      "END",
      {tablespace});
}

void send_for(Oid index, const char* tag, const std::string& text, const std::string& step,
              const catalog::Publications& publications) {
  core::Event event = catalog::start_event(tag, text);
  // The author need not own the table, and its owner need not be allowed into the schema.
  const Oid owner = pg::cached<Form_pg_class>(RELOID, index)->relowner;
  if (!PG(has_privs_of_role(GetUserId(), owner))) event.role_name = pg::role_name(owner);
  event.context.publications =
      catalog::subject_for(pg::relation_address(index), core::Action::changed, publications).audience;
  event.context.body = core::SchemaChange{.steps = catalog::qualified_steps({step})};
  catalog::send(event, publications);
}

core::StatementClass class_of_vacuum(const VacuumStmt* vacuum) {
  return pg::has_option(vacuum->options, "full") ? core::StatementClass::maintenance : core::StatementClass::other;
}

}  // namespace

void add_maintenance(OperationTable& table) {
  for (NodeTag tag : {T_ReindexStmt, T_ClusterStmt, T_TruncateStmt})
    table[tag] = {.classify = always<core::StatementClass::maintenance>};
  table[T_VacuumStmt] = {.classify = class_of_vacuum};
}

Maintenance::Maintenance(Node* tree) {
  if (const auto* cluster = AS(ClusterStmt, tree); cluster != nullptr && cluster->indexname != nullptr) {
    table_ = PG(RangeVarGetRelid(cluster->relation, NoLock, true));
    clustered_ = clustered_indexes(table_);
  }
  if (const auto* reindex = AS(ReindexStmt, tree))
    for (DefElem* option : pg::items<DefElem>(reindex->params))
      if (strcmp(option->defname, "tablespace") == 0) tablespace_ = PG(defGetString(option));
  for (const core::Strings& index : indexes_in(tablespace_)) in_place_.insert(index[1]);
  const auto* truncate = AS(TruncateStmt, tree);
  // In a savepoint, the server logs TRUNCATE of a locked table without partitions under no transaction at all. A
  // streaming walsender then sends a "transaction 0", which the subscriber rejects for ever.
  if (truncate != nullptr) PG(GetCurrentTransactionId());
  if (const auto* alter = AS(AlterTableStmt, tree)) {
    note_family(alter->relation);
  } else if (truncate != nullptr && truncate->behavior == DROP_RESTRICT) {
    for (const RangeVar* name : pg::items<RangeVar>(truncate->relations)) note_family(name);
  } else {
    note_invalid(InvalidOid);
  }
}

void Maintenance::note_family(const RangeVar* name) {
  const Oid table = PG(RangeVarGetRelid(name, NoLock, true));
  if (OidIsValid(table) && PG(get_rel_persistence(table)) != RELPERSISTENCE_TEMP)
    for (Oid member : pg::with_descendants(table)) note_invalid(member);
}

void Maintenance::note_invalid(Oid table) {
  const pg::OpenRelation indexes(IndexRelationId, AccessShareLock);
  const pg::Key key = OidIsValid(table) ? pg::Key{Anum_pg_index_indrelid, F_OIDEQ, ObjectIdGetDatum(table)}
                                        : pg::Key{Anum_pg_index_indisvalid, F_BOOLEQ, BoolGetDatum(false)};
  pg::Scan scan(indexes, OidIsValid(table) ? IndexIndrelidIndexId : InvalidOid, {key}, nullptr);
  while (HeapTuple row = scan.next()) {
    const auto* index = pg::form<Form_pg_index>(row);
    if (!index->indisvalid && PG(get_rel_relkind(index->indexrelid)) == RELKIND_INDEX)
      invalid_.push_back(pg::name_of(index->indexrelid));
  }
}

bool Maintenance::was_invalid(const core::QualifiedName& index) const {
  return std::any_of(invalid_.begin(), invalid_.end(), [&](const core::QualifiedName& name) {
    return name.schema == index.schema && name.name == index.name;
  });
}

void Maintenance::send_effects(const catalog::Publications& publications) {
  for (const core::QualifiedName& name : std::exchange(invalid_, {})) {
    const Oid index = pg::find_relation(name);
    const auto* state = pg::cached<Form_pg_index>(INDEXRELID, index);
    if (state == nullptr || !state->indisvalid)
      invalid_.push_back(name);
    else
      send_for(index, "CREATE INDEX", catalog::shape_of(index), catalog::index_if_missing(index), publications);
  }
  for (const core::Strings& index : indexes_in(tablespace_)) {
    const std::string sql = "ALTER INDEX " + index[1] + " SET TABLESPACE " + pg::identifier(tablespace_);
    if (in_place_.insert(index[1]).second) send_for(pg::to_oid(index[0]), "ALTER INDEX", sql, sql, publications);
  }
  for (const std::string& oid : clustered_indexes(table_)) {
    if (core::contains(clustered_, oid)) continue;
    clustered_.push_back(oid);
    const Oid index = pg::to_oid(oid);
    const Oid table = pg::cached<Form_pg_index>(INDEXRELID, index)->indrelid;
    const std::string sql =
        "ALTER TABLE " + pg::qualified(pg::name_of(table)) + " CLUSTER ON " + pg::identifier(pg::name_of(index).name);
    send_for(index, "ALTER TABLE", sql, sql, publications);
  }
}

}  // namespace ddlrepl::statements
