#include "rows/row_filter.hpp"

#include "pg/compat_executor.hpp"
#include "rows/storage.hpp"

extern "C" {
#include "catalog/partition.h"
}

namespace ddlrepl::rows {
namespace {

// Null if all rows are sent. It speaks of the table's own columns, even if it is its root's.
Expr* condition_of(const catalog::Publication& publication, const pg::OpenRelation& table) {
  const pg::OpenRelation top(catalog::published_as(publication, RelationGetRelid(table.get())), AccessShareLock);
  return pg::guarded([&]() -> Expr* {
    Expr* filter = pg::compat::row_filter(publication.oid, top.get());
    if (filter == nullptr || top.get() == table.get()) return filter;
    return static_cast<Expr*>(linitial(map_partition_varattnos(lappend(NIL, filter), 1, table.get(), top.get())));
  });
}

ExprState* prepare(Expr* condition) {
  return condition == nullptr ? nullptr : PG(ExecInitQual(lappend(NIL, expression_planner(condition)), nullptr));
}

Expr* read_tree(const std::string& tree) {
  return tree.empty() ? nullptr : static_cast<Expr*>(PG(stringToNode(tree.c_str())));
}

}  // namespace

ExprState* row_filter_of(const catalog::Publication& publication, const pg::OpenRelation& table) {
  return prepare(condition_of(publication, table));
}

KeptFilter::KeptFilter(const catalog::Publication& publication, Oid table) {
  if (catalog::listing_for(publication, table).filter.empty()) return;
  if (const Expr* condition = condition_of(publication, pg::OpenRelation(table, AccessShareLock)))
    tree_ = PG(nodeToString(condition));
}

bool KeptFilter::operator==(const KeptFilter& other) const {
  return PG(equal(read_tree(tree_), read_tree(other.tree_)));
}

int64 KeptFilter::count_passing_rows(Oid table) const {
  ExprState* filter = prepare(read_tree(tree_));
  ExprContext* context = PG(CreateStandaloneExprContext());
  int64 count = 0;
  for_each_row(pg::OpenRelation(table, AccessShareLock), [&](TupleTableSlot* row) {
    context->ecxt_scantuple = row;
    if (PG(ExecQualAndReset(filter, context))) count++;
    return true;
  });
  PG(FreeExprContext(context, true));
  return count;
}

}  // namespace ddlrepl::rows
