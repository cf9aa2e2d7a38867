#include "pg/compat_rows.hpp"

#include "pg/catalog_rows.hpp"

extern "C" {
#include "access/sysattr.h"
#include "catalog/pg_publication_rel.h"
#include "pgstat.h"
}

namespace ddlrepl::pg::compat {

#if PG_VERSION_NUM >= 160000
Oid counted_table(const PgStat_TableStatus* counts) { return counts->id; }
#else
Oid counted_table(const PgStat_TableStatus* counts) { return counts->t_id; }
#endif

#if PG_VERSION_NUM >= 180000
std::optional<AttrNumber> column_of_not_null_constraint(Oid table, const char* constraint) {
  const Oid oid = PG(get_relation_constraint_oid(table, constraint, true));
  HeapTuple row = PG(SearchSysCacheCopy1(CONSTROID, ObjectIdGetDatum(oid)));
  if (row == nullptr || form<Form_pg_constraint>(row)->contype != CONSTRAINT_NOTNULL) return std::nullopt;
  return PG(extractNotNullColumn(row));
}

bool is_never_null(const FormData_pg_attribute& column) {
  HeapTuple constraint = PG(findNotNullConstraintAttnum(column.attrelid, column.attnum));
  return column.attnotnull && (constraint == nullptr || form<Form_pg_constraint>(constraint)->convalidated);
}
#else
std::optional<AttrNumber> column_of_not_null_constraint(Oid, const char*) { return std::nullopt; }
bool is_never_null(const FormData_pg_attribute& column) { return column.attnotnull; }
#endif

#if PG_VERSION_NUM >= 180000
const char* altered_constraint(const AlterTableCmd* command) {
  return castNode(ATAlterConstraint, command->def)->conname;
}
#else
const char* altered_constraint(const AlterTableCmd* command) { return castNode(Constraint, command->def)->conname; }
#endif

#if PG_VERSION_NUM >= 170000
bool sets_expression(const AlterTableCmd* command) { return command->subtype == AT_SetExpression; }
#else
bool sets_expression(const AlterTableCmd*) { return false; }
#endif

#if PG_VERSION_NUM >= 150000
bool has_nulls_not_distinct(const FormData_pg_index& index) { return index.indnullsnotdistinct; }
#else
bool has_nulls_not_distinct(const FormData_pg_index&) { return false; }
#endif

Listing listing_of([[maybe_unused]] Oid publication, [[maybe_unused]] Oid table) {
  Listing listing;
#if PG_VERSION_NUM >= 150000
  const auto row = cached_row(PUBLICATIONRELMAP, ObjectIdGetDatum(table), ObjectIdGetDatum(publication));
  if (!row) return listing;
  const auto name_of = [&](int column) { return str(PG(get_attname(table, static_cast<AttrNumber>(column), false))); };
  const Field list = row->field(Anum_pg_publication_rel_prattrs);
  const Bitmapset* listed = list ? PG(pub_collist_to_bitmapset(nullptr, *list, CurrentMemoryContext)) : nullptr;
  for (int column = -1; (column = bms_next_member(listed, column)) >= 0;) listing.columns.push_back(name_of(column));

  const std::string& filter = listing.filter = row->text(Anum_pg_publication_rel_prqual);
  Bitmapset* read = nullptr;
  if (!filter.empty()) PG(pull_varattnos(static_cast<Node*>(stringToNode(filter.c_str())), 1, &read));
  for (int column = -1; (column = bms_next_member(read, column)) >= 0;)
    if (column + FirstLowInvalidHeapAttributeNumber > 0)
      listing.filtered_columns.push_back(name_of(column + FirstLowInvalidHeapAttributeNumber));
#endif
  return listing;
}

std::vector<std::pair<Oid, AttrNumber>> columns_read_by(const PlannedStmt* plan) {
#if PG_VERSION_NUM >= 160000
  const auto entries = items<RTEPermissionInfo>(plan->permInfos);
#else
  const auto entries = items<RangeTblEntry>(plan->rtable);
#endif
  std::vector<std::pair<Oid, AttrNumber>> columns;
  for (const auto* entry : entries)
    for (int column = -1; (column = bms_next_member(entry->selectedCols, column)) >= 0;)
      columns.emplace_back(entry->relid, column + FirstLowInvalidHeapAttributeNumber);
  return columns;
}

std::pair<Oid, Oid> listed_by(Oid listing) {
  const auto* row = cached<Form_pg_publication_rel>(PUBLICATIONREL, listing);
  return row == nullptr ? std::pair<Oid, Oid>() : std::pair(row->prpubid, row->prrelid);
}

bool publishes_generated_columns([[maybe_unused]] Oid publication) {
#if PG_VERSION_NUM >= 180000
  return PG(GetPublication(publication))->pubgencols_type == PUBLISH_GENCOLS_STORED;
#else
  return false;
#endif
}

bool walk_query(Query* query, bool (*visit)(Node*, void*), void* context) {
#if PG_VERSION_NUM >= 160000
  return query_tree_walker(query, visit, context, QTW_EXAMINE_RTES_BEFORE);
#else
  return query_tree_walker(query, reinterpret_cast<bool (*)()>(reinterpret_cast<void (*)()>(visit)), context,
                           QTW_EXAMINE_RTES_BEFORE);
#endif
}

}  // namespace ddlrepl::pg::compat
