#include "statements/watch.hpp"

#include "statements/operations.hpp"

namespace ddlrepl::statements {

void watch_changes(Node* tree, catalog::Changes& changes) {
  const Operations& operations = operations_for(tree);
  if (operations.cascades(tree)) changes.watch_drops();
  if (!operations.granted_objects.is_set()) return;
  std::set<Oid> grantees;
  for (const RoleSpec* role : operations.grantees(tree))
    grantees.insert(role->roletype == ROLESPEC_PUBLIC ? ACL_ID_PUBLIC : PG(get_rolespec_oid(role, true)));
  changes.watch_privileges(operations.granted_objects(tree), std::move(grantees));
}

}  // namespace ddlrepl::statements
