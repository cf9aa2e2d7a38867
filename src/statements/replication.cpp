// Publications and subscriptions, which are each node's own.

#include "pg/compat_replication.hpp"
#include "statements/families.hpp"
#include "statements/locks.hpp"

namespace ddlrepl::statements {
namespace {

// With no tables, the statement may concern any table of the publication.
Moves moved_by_alter(const AlterPublicationStmt* statement) {
  const auto tables = pg::items<const RangeVar>(PG(pg::compat::tables_added_or_dropped(statement)));
  return {.tables = tables, .publication = statement->pubname};
}

// A statement that has run while its object was out of scope is not sent, so the definition that is sent now has to
// show what it did.
void lock_for_alter(const AlterPublicationStmt* statement, Locks& locks) {
  for (const RangeVar* table : moved_by_alter(statement).tables)
    locks.change(relation_named(table).front(), Aspect::name);
  for (const char* schema : pg::items<char>(PG(pg::compat::schemas_named_by(statement))))
    locks.change({NamespaceRelationId, pg::find_schema(schema), 0}, Aspect::name);
}

}  // namespace

void add_replication(OperationTable& table) {
  for (NodeTag tag :
       {T_CreatePublicationStmt, T_CreateSubscriptionStmt, T_AlterSubscriptionStmt, T_DropSubscriptionStmt})
    table[tag] = {.classify = always<core::StatementClass::local>};
  table[T_AlterPublicationStmt] = {
      .classify = always<core::StatementClass::publication>,
      .moves = moved_by_alter,
      .locks = lock_for_alter,
  };
}

}  // namespace ddlrepl::statements
