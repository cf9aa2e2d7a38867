#include "fence/temporary.hpp"

#include "dialect/dialect.hpp"
#include "statements/operations.hpp"
#include "statements/reach.hpp"

extern "C" {
#include "parser/parsetree.h"
}

namespace ddlrepl::fence {
namespace {

bool is_temporary(Oid relation) {
  return OidIsValid(relation) && PG(get_rel_persistence(relation)) == RELPERSISTENCE_TEMP;
}

bool is_temporary_or_absent(const ObjectAddress& relation) {
  return !OidIsValid(relation.objectId) || is_temporary(relation.objectId);
}

}  // namespace

bool is_temporary_work(Node* statement) {
  if (!dialect::current().reads_use_temporary_tables()) return false;
  if (dialect::current().writes(statement) == dialect::Writes::scratch) return true;
  if (const auto* truncate = AS(TruncateStmt, statement))
    return std::ranges::all_of(pg::items<RangeVar>(truncate->relations),
                               [](const RangeVar* table) { return is_temporary(pg::find_relation(table)); });
  if (const auto* drop = AS(DropStmt, statement); drop != nullptr && drop->removeType == OBJECT_TABLE)
    return std::ranges::all_of(statements::named_objects(statement), is_temporary_or_absent);
  return statements::says_temporary(statement) || statements::reach_of(statement, {}) == statements::Reach::session;
}

bool is_temporary_work(const PlannedStmt* plan) {
  if (!dialect::current().reads_use_temporary_tables()) return false;
  const auto is_temporary_entry = [&](int index) { return is_temporary(rt_fetch(index, plan->rtable)->relid); };
  for (int i = 0; i < list_length(plan->resultRelations); i++)
    if (!is_temporary_entry(list_nth_int(plan->resultRelations, i))) return false;
  // The other tables of an UPDATE or a DELETE have marks too, but their rows are only read.
  return std::ranges::all_of(pg::items<PlanRowMark>(plan->rowMarks), [&](const PlanRowMark* mark) {
    return !RowMarkRequiresRowShareLock(mark->markType) || is_temporary_entry(static_cast<int>(mark->rti));
  });
}

}  // namespace ddlrepl::fence
