#include "statements/unbuilt_indexes.hpp"

#include "pg/compat_replication.hpp"
#include "pg/session.hpp"
#include "statements/model_index.hpp"
#include "statements/replay.hpp"

extern "C" {
#include "commands/tablecmds.h"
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

}  // namespace

// The server has no way to define an index under a weak lock inside a transaction. It can copy one, though.
void create_unbuilt_index(const IndexStmt* statement) {
  const Oid table = PG(RangeVarGetRelidExtended(statement->relation, ShareUpdateExclusiveLock, 0,
                                                RangeVarCallbackOwnsRelation, nullptr));
  const Oid schema = PG(get_rel_namespace(table));
  if (statement->if_not_exists && OidIsValid(PG(get_relname_relid(statement->idxname, schema)))) return;
  // A name that the server chooses is given the publisher's spelling afterwards.
  const char* name = statement->idxname != nullptr
                         ? statement->idxname
                         : PG(ChooseRelationName(get_rel_name(table), nullptr, "idx", schema, false));
  const ModelIndex model(statement, table);
  const pg::OpenRelation open(table, NoLock);
  const Oid index = PG(index_concurrently_create_copy(open.get(), model.oid(), get_rel_tablespace(model.oid()), name));
  PG(CommandCounterIncrement());
  mark(index);
  model.drop();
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
