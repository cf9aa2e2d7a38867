// Publications and subscriptions, which are each node's own.

#include "pg/compat_replication.hpp"
#include "statements/families.hpp"

namespace ddlrepl::statements {
namespace {

// With no tables, the statement may concern any table of the publication.
Moves moved_by_alter(const AlterPublicationStmt* statement) {
  const auto tables = pg::items<const RangeVar>(PG(pg::compat::tables_added_or_dropped(statement)));
  return {.tables = tables, .publication = statement->pubname};
}

}  // namespace

void add_replication(OperationTable& table) {
  for (NodeTag tag :
       {T_CreatePublicationStmt, T_CreateSubscriptionStmt, T_AlterSubscriptionStmt, T_DropSubscriptionStmt})
    table[tag] = {.classify = always<core::StatementClass::local>};
  table[T_AlterPublicationStmt] = {
      .classify = always<core::StatementClass::publication>,
      .moves = moved_by_alter,
  };
}

}  // namespace ddlrepl::statements
