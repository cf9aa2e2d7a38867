#include "statements/watch.hpp"

#include "pg/sql.hpp"
#include "statements/operations.hpp"

extern "C" {
#include "catalog/pg_proc.h"
}

namespace ddlrepl::statements {
namespace {

bool cascades(Node* tree) {
  if (const auto* drop = AS(DropStmt, tree)) return drop->behavior == DROP_CASCADE;
  if (const auto* drop = AS(DropOwnedStmt, tree)) return drop->behavior == DROP_CASCADE;
  if (const auto* alter = AS(AlterTableStmt, tree))
    return std::ranges::any_of(pg::items<AlterTableCmd>(alter->cmds),
                               [](const AlterTableCmd* command) { return command->behavior == DROP_CASCADE; });
  return false;
}

Objects granted_on(Node* tree, const GrantStmt* grant) {
  Objects named = named_objects(tree);
  if (grant->targtype != ACL_TARGET_ALL_IN_SCHEMA) return named;
  const bool relations = grant->objtype == OBJECT_TABLE || grant->objtype == OBJECT_SEQUENCE;
  const char* sql =
      !relations ? "SELECT oid FROM pg_proc WHERE pronamespace = $1::oid"
      : grant->objtype == OBJECT_SEQUENCE
          ? "SELECT oid FROM pg_class WHERE relnamespace = $1::oid AND relkind = 'S'"
          : "SELECT oid FROM pg_class WHERE relnamespace = $1::oid AND relkind IN ('r', 'p', 'f', 'v', 'm')";
  Objects members;
  for (const ObjectAddress& schema : named)
    for (const std::string& oid : pg::query_column(sql, {std::to_string(schema.objectId)}))
      members.push_back({relations ? Oid{RelationRelationId} : Oid{ProcedureRelationId}, pg::to_oid(oid), 0});
  return members;
}

}  // namespace

void watch_changes(Node* tree, catalog::Changes& changes) {
  if (cascades(tree)) changes.watch_drops();
  const auto* grant = AS(GrantStmt, tree);
  if (grant == nullptr) return;
  std::set<Oid> grantees;
  for (const RoleSpec* role : pg::items<RoleSpec>(grant->grantees))
    grantees.insert(role->roletype == ROLESPEC_PUBLIC ? ACL_ID_PUBLIC : PG(get_rolespec_oid(role, true)));
  changes.watch_privileges(granted_on(tree, grant), std::move(grantees));
}

}  // namespace ddlrepl::statements
