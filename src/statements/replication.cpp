// Publications and subscriptions, which are each node's own.

#include "statements/families.hpp"

namespace ddlrepl::statements {

void add_replication(OperationTable& table) {
  for (NodeTag tag :
       {T_CreatePublicationStmt, T_CreateSubscriptionStmt, T_AlterSubscriptionStmt, T_DropSubscriptionStmt})
    table[tag] = {.classify = always<core::StatementClass::local>};
  table[T_AlterPublicationStmt] = {
      .classify = always<core::StatementClass::publication>,
      .moves = [](const AlterPublicationStmt* s) { return Moves{.publication = s->pubname}; },
  };
}

}  // namespace ddlrepl::statements
