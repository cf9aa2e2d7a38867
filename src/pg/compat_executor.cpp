#include "pg/compat_executor.hpp"

extern "C" {
#include "catalog/pg_publication_rel.h"
#include "parser/parse_relation.h"
#include "rewrite/rewriteHandler.h"
}

namespace ddlrepl::pg::compat {

Expr* row_filter([[maybe_unused]] Oid publication, [[maybe_unused]] Relation table) {
  Node* filter = nullptr;
#if PG_VERSION_NUM >= 150000
  // A publication of the table's whole schema sends all rows.
  if (SearchSysCacheExists2(PUBLICATIONNAMESPACEMAP, ObjectIdGetDatum(RelationGetNamespace(table)),
                            ObjectIdGetDatum(publication)))
    return nullptr;
  HeapTuple row =
      SearchSysCacheCopy2(PUBLICATIONRELMAP, ObjectIdGetDatum(RelationGetRelid(table)), ObjectIdGetDatum(publication));
  if (row == nullptr) return nullptr;
  bool null = false;
  const Datum stored = SysCacheGetAttr(PUBLICATIONRELMAP, row, Anum_pg_publication_rel_prqual, &null);
  if (null) return nullptr;
  filter = static_cast<Node*>(stringToNode(TextDatumGetCString(stored)));
#endif
#if PG_VERSION_NUM >= 180000
  filter = expand_generated_columns_in_expr(filter, table, 1);
#endif
  return reinterpret_cast<Expr*>(filter);
}

void set_range_table(EState* state, Relation table) {
  RangeTblEntry* entry = makeNode(RangeTblEntry);
  entry->rtekind = RTE_RELATION;
  entry->relid = RelationGetRelid(table);
  entry->relkind = table->rd_rel->relkind;
  entry->rellockmode = RowExclusiveLock;
#if PG_VERSION_NUM >= 160000
  List* permissions = NIL;
  addRTEPermissionInfo(&permissions, entry);
#endif
#if PG_VERSION_NUM >= 180000
  ExecInitRangeTable(state, lappend(NIL, entry), permissions, bms_make_singleton(1));
#elif PG_VERSION_NUM >= 160000
  ExecInitRangeTable(state, lappend(NIL, entry), permissions);
#else
  ExecInitRangeTable(state, lappend(NIL, entry));
#endif
}

TupleConversionMap* map_from_root(ResultRelInfo* partition, [[maybe_unused]] EState* state) {
#if PG_VERSION_NUM >= 160000
  return ExecGetRootToChildMap(partition, state);
#else
  return partition->ri_RootToPartitionMap;
#endif
}

}  // namespace ddlrepl::pg::compat
