#include "statements/unbuilt_indexes.hpp"

#include "pg/compat_replication.hpp"
#include "pg/session.hpp"
#include "pg/sql.hpp"
#include "statements/replay.hpp"
#include "store/extension.hpp"

extern "C" {
#include "catalog/index.h"
#include "catalog/indexing.h"
#include "catalog/pg_index.h"
#include "commands/defrem.h"
#include "commands/tablecmds.h"
#include "nodes/makefuncs.h"
#include "parser/parse_utilcmd.h"
#include "storage/lmgr.h"
}

namespace ddlrepl::statements {
namespace {

bool may_have_any = true;

// The server sets indcheckxmin only on an index that it has built. On one that is not ready, it is ddlrepl's mark,
// which tells the index from what a DBA's own concurrent build has left.
bool is_marked(const FormData_pg_index& index) { return index.indislive && !index.indisready && index.indcheckxmin; }

void mark(Oid index) {
  const pg::OpenRelation catalog(IndexRelationId, RowExclusiveLock);
  pg::guarded([&] {
    HeapTuple row = SearchSysCacheCopy1(INDEXRELID, ObjectIdGetDatum(index));
    pg::form<Form_pg_index>(row)->indcheckxmin = true;
    CatalogTupleUpdate(catalog.get(), &row->t_self, row);
    CommandCounterIncrement();
  });
  may_have_any = true;
}

// An empty table whose columns have the same names, types and numbers, and which has the same owner.
core::QualifiedName create_stand_in(Oid table) {
  core::QualifiedName name{pg::name_of(table).schema, "ddlrepl_stand_in_" + std::to_string(table)};
  const pg::Role superuser(store::extension_owner());
  const core::Strings columns = pg::query_column(
      "SELECT concat(quote_ident(attname), ' ', "
      "  CASE WHEN attisdropped THEN 'int' ELSE format_type(atttypid, atttypmod) END, "
      "  CASE WHEN attcollation <> 0 AND NOT attisdropped THEN ' COLLATE ' || attcollation::regcollation END) "
      "FROM pg_attribute WHERE attrelid = $1::oid AND attnum > 0 ORDER BY attnum",
      {std::to_string(table)});
  pg::query("CREATE TABLE " + pg::qualified(name) + " (" + core::join(columns, ", ") + ")");
  pg::query("ALTER TABLE " + pg::qualified(name) + " OWNER TO " +
            pg::identifier(pg::role_name(pg::cached<Form_pg_class>(RELOID, table)->relowner)));
  return name;
}

// Runs the statement on the stand-in, and returns the index that it gets.
Oid create_model(const IndexStmt* statement, Oid table, const core::QualifiedName& stand_in, const Replay& replay) {
  const pg::OwnWork unreported;
  IndexStmt* model = PG(transformIndexStmt(table, static_cast<IndexStmt*>(copyObjectImpl(statement)), ""));
  model->relation = PG(makeRangeVar(pstrdup(stand_in.schema.c_str()), pstrdup(stand_in.name.c_str()), -1));
  model->idxname = nullptr;
  model->if_not_exists = false;
  replay.run(reinterpret_cast<Node*>(model));
  const pg::OpenRelation open(pg::find_relation(stand_in), AccessShareLock);
  return pg::oids(PG(RelationGetIndexList(open.get()))).at(0);
}

}  // namespace

// The server has no way to define an index under a weak lock inside a transaction. It can copy one, though.
void create_unbuilt_index(const IndexStmt* statement, const Replay& replay) {
  const Oid table = PG(RangeVarGetRelidExtended(statement->relation, ShareUpdateExclusiveLock, 0,
                                                RangeVarCallbackOwnsRelation, nullptr));
  const Oid schema = PG(get_rel_namespace(table));
  if (statement->if_not_exists && OidIsValid(PG(get_relname_relid(statement->idxname, schema)))) return;
  // A name that the server chooses is given the publisher's spelling afterwards.
  const char* name = statement->idxname != nullptr
                         ? statement->idxname
                         : PG(ChooseRelationName(get_rel_name(table), nullptr, "idx", schema, false));
  const core::QualifiedName stand_in = create_stand_in(table);
  const Oid model = create_model(statement, table, stand_in, replay);
  const pg::OpenRelation open(table, NoLock);
  const Oid index = PG(index_concurrently_create_copy(open.get(), model, get_rel_tablespace(model), name));
  PG(CommandCounterIncrement());
  mark(index);
  const pg::Role superuser(store::extension_owner());
  pg::query("DROP TABLE " + pg::qualified(stand_in));
}

bool may_have_unbuilt_indexes() { return may_have_any; }

void build_unbuilt_indexes() {
  std::vector<std::pair<Oid, Oid>> unbuilt;
  {
    const pg::OpenRelation catalog(IndexRelationId, AccessShareLock);
    pg::Scan scan(catalog, InvalidOid, {{Anum_pg_index_indisready, F_BOOLEQ, BoolGetDatum(false)}}, nullptr);
    while (HeapTuple row = scan.next())
      if (const auto* index = pg::form<Form_pg_index>(row); is_marked(*index))
        unbuilt.emplace_back(index->indexrelid, index->indrelid);
  }
  may_have_any = !unbuilt.empty();  // It stays set until a later call, because this transaction may fail.
  for (const auto& pair : unbuilt) {
    if (is_held_by_later_commit(pair.second, ShareLock)) continue;
    const pg::OwnWork unreported;
    const pg::FreshSnapshot snapshot;
    PG(pg::compat::rebuild_index(pair.first));
    PG(CommandCounterIncrement());
  }
}

}  // namespace ddlrepl::statements
