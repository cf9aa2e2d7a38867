#include "statements/watch.hpp"

#include "statements/operations.hpp"

namespace ddlrepl::statements {
namespace {

// To revoke a privilege on a table also revokes it on the columns.
bool may_change_column_privileges(Node* tree) {
  const auto* grant = AS(GrantStmt, tree);
  return grant == nullptr || !grant->is_grant ||
         std::ranges::any_of(pg::items<AccessPriv>(grant->privileges),
                             [](const AccessPriv* privilege) { return privilege->cols != NIL; });
}

}  // namespace

void watch_changes(Node* tree, catalog::Changes& changes) {
  const Operations& operations = operations_for(tree);
  if (operations.cascades(tree)) changes.watch_drops();
  if (operations.defines_columns && operations.table.is_set()) changes.watch_not_null();
  if (!operations.granted_objects.is_set()) return;
  std::set<Oid> grantees;
  for (const RoleSpec* role : operations.grantees(tree))
    grantees.insert(role->roletype == ROLESPEC_PUBLIC ? ACL_ID_PUBLIC : PG(get_rolespec_oid(role, true)));
  changes.watch_privileges(operations.granted_objects(tree), std::move(grantees), may_change_column_privileges(tree));
}

}  // namespace ddlrepl::statements
