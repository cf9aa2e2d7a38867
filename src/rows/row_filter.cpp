#include "rows/row_filter.hpp"

#include "pg/compat_executor.hpp"

extern "C" {
#include "catalog/partition.h"
}

namespace ddlrepl::rows {

ExprState* row_filter_of(const catalog::Publication& publication, const pg::OpenRelation& table) {
  const pg::OpenRelation top(catalog::published_as(publication, RelationGetRelid(table.get())), AccessShareLock);
  return pg::guarded([&]() -> ExprState* {
    Expr* filter = pg::compat::row_filter(publication.oid, top.get());
    if (filter == nullptr) return nullptr;
    List* conditions = lappend(NIL, expression_planner(filter));
    if (top.get() != table.get()) conditions = map_partition_varattnos(conditions, 1, table.get(), top.get());
    return ExecInitQual(conditions, nullptr);
  });
}

}  // namespace ddlrepl::rows
