#include "pg/compat_constraints.hpp"

#include "pg/relations.hpp"

namespace ddlrepl::pg::compat {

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

#if PG_VERSION_NUM >= 150000
bool has_nulls_not_distinct(const FormData_pg_index& index) { return index.indnullsnotdistinct; }
#else
bool has_nulls_not_distinct(const FormData_pg_index&) { return false; }
#endif

#if PG_VERSION_NUM >= 170000
bool sets_expression(const AlterTableCmd* command) { return command->subtype == AT_SetExpression; }
#else
bool sets_expression(const AlterTableCmd*) { return false; }
#endif

}  // namespace ddlrepl::pg::compat
