#include "statements/older_role_rules.hpp"

#include "pg/session.hpp"
#include "pg/sql.hpp"
#include "statements/families.hpp"

namespace ddlrepl::statements {
namespace {

Oid oid_of(const RoleSpec* role) { return PG(get_rolespec_oid(role, true)); }

// The existing roles that a statement changes, or to which it adds members.
std::vector<Oid> roles_managed_by(Node* tree) {
  std::vector<Oid> roles;
  RoleSpecs specs;
  if (const auto* create = AS(CreateRoleStmt, tree)) specs = roles_in({pg::option_named(create->options, "addroleto")});
  if (const auto* alter = AS(AlterRoleStmt, tree)) specs = {alter->role};
  if (const auto* alter = AS(AlterRoleSetStmt, tree)) specs = roles_in({alter->role});
  if (const auto* drop = AS(DropRoleStmt, tree)) specs = roles_in({drop->roles});
  std::ranges::transform(specs, std::back_inserter(roles), oid_of);
  if (const auto* rename = AS(RenameStmt, tree)) roles.push_back(PG(get_role_oid(rename->subname, true)));
  if (const auto* grant = AS(GrantRoleStmt, tree))
    for (const AccessPriv* role : pg::items<AccessPriv>(grant->granted_roles))
      roles.push_back(PG(get_role_oid(role->priv_name, true)));
  for (const ObjectAddress& described :
       IsA(tree, CommentStmt) || IsA(tree, SecLabelStmt) ? named_objects(tree) : Objects())
    roles.push_back(described.objectId);
  return roles;
}

bool is_reserved_for_superusers(Node* tree) {
  const auto* create = AS(CreateRoleStmt, tree);
  const auto* alter = AS(AlterRoleStmt, tree);
  for (const char* name : {"superuser", "isreplication", "bypassrls"}) {
    DefElem* option = pg::option_named(create != nullptr  ? create->options
                                       : alter != nullptr ? alter->options
                                                          : NIL,
                                       name);
    if (option != nullptr && (alter != nullptr || PG(defGetBoolean(option)))) return true;
  }
  if (const auto* set = AS(AlterRoleSetStmt, tree)) return set->role == nullptr;
  return alter != nullptr && PG(has_rolreplication(get_rolespec_oid(alter->role, false)));
}

// The older rule, applied to the author and the roles as they are on this node.
bool was_allowed(Node* tree) {
  if (PG(superuser())) return true;
  const bool manages_all = PG(has_createrole_privilege(GetUserId()));
  if ((!manages_all && !IsA(tree, GrantRoleStmt)) || is_reserved_for_superusers(tree)) return false;
  return std::ranges::all_of(roles_managed_by(tree), [&](Oid role) {
    return !PG(superuser_arg(role)) && (manages_all || role == GetUserId() || PG(is_admin_of_role(GetUserId(), role)));
  });
}

// REVOKE has taken back only its author's own grant, and the older server has ended the membership.
void revoke_for_every_grantor(const GrantRoleStmt* statement, const Replay& replay) {
  for (AccessPriv* role : pg::items<AccessPriv>(statement->granted_roles)) {
    for (RoleSpec* member : roles_in({statement->grantee_roles})) {
      const core::Strings grantors = pg::query_column(
          "SELECT pg_get_userbyid(grantor) FROM pg_auth_members WHERE roleid = $1::oid AND member = $2::oid",
          {std::to_string(PG(get_role_oid(role->priv_name, false))), std::to_string(oid_of(member))});
      for (const std::string& grantor : grantors) {
        auto* one = static_cast<GrantRoleStmt*>(PG(copyObjectImpl(statement)));
        one->granted_roles = PG(lappend(NIL, role));
        one->grantee_roles = PG(lappend(NIL, member));
        one->grantor = PG(makeNode(RoleSpec));
        one->grantor->roletype = ROLESPEC_CSTRING;
        one->grantor->rolename = PG(pstrdup(grantor.c_str()));
        replay.run(reinterpret_cast<Node*>(one));
        PG(CommandCounterIncrement());
      }
    }
  }
}

// ALTER GROUP is another way to write GRANT and REVOKE. Null for a statement that is none of these.
GrantRoleStmt* as_grant(Node* tree) {
  const auto* statement = AS(AlterRoleStmt, tree);
  if (statement == nullptr || !pg::has_option(statement->options, "rolemembers")) return AS(GrantRoleStmt, tree);
  auto* role = PG(makeNode(AccessPriv));
  role->priv_name = PG(get_rolespec_name(statement->role));
  auto* grant = PG(makeNode(GrantRoleStmt));
  grant->is_grant = statement->action > 0;
  grant->granted_roles = PG(lappend(NIL, role));
  for (RoleSpec* member : roles_in({statement->options}))
    grant->grantee_roles = PG(lappend(grant->grantee_roles, member));
  return grant;
}

// While this server was the primary, a role may have got a grant that only lets it manage another. The publisher knows
// no such grant, and it must neither pass for the new membership nor close a circle with it.
void revoke_bare_admin_options(GrantRoleStmt* statement) {
  for (Oid role : roles_managed_by(reinterpret_cast<Node*>(statement)))
    for (const RoleSpec* member : roles_in({statement->grantee_roles}))
      for (const std::string& sql : pg::query_column(R"(
             SELECT format('REVOKE %s FROM %s', roleid::regrole, member::regrole) FROM pg_auth_members
             WHERE NOT inherit_option AND NOT set_option AND grantor = 10
               AND ((roleid, member) = ($1::oid, $2::oid)
                    OR pg_has_role($1::oid, member, 'MEMBER') AND pg_has_role(roleid, $2::oid, 'MEMBER')))",
                                                     {std::to_string(role), std::to_string(oid_of(member))}))
        pg::query(sql);
}

// INHERIT and NOINHERIT have only set the default for later grants.
void pass_inherit_on(const AlterRoleStmt* statement) {
  DefElem* inherit = pg::option_named(statement->options, "inherit");
  if (inherit == nullptr) return;
  for (const std::string& sql : pg::query_column(
           "SELECT format('GRANT %s TO %s WITH INHERIT %s GRANTED BY %s', roleid::regrole, member::regrole, $2, "
           "grantor::regrole) FROM pg_auth_members WHERE member = $1::oid AND set_option",
           {std::to_string(oid_of(statement->role)), PG(defGetBoolean(inherit)) ? "TRUE" : "FALSE"}))
    pg::query(sql);
}

}  // namespace

// What a superuser does needs no ADMIN option, makes it no member of a new role, and has no grantor whose later loss of
// a right or of its role would take the membership along.
void run_under_older_role_rules(Node* tree, const Replay& replay) {
  GrantRoleStmt* grant = as_grant(tree);
  if (grant != nullptr) grant->grantor = nullptr;
  {
    const bool as_owner = PG(superuser_arg(GetSessionUserId())) && was_allowed(tree);
    const pg::Role role(as_owner ? GetSessionUserId() : GetUserId(), 0);
    if (as_owner && grant != nullptr && grant->is_grant) revoke_bare_admin_options(grant);
    replay.run(tree);
  }
  PG(CommandCounterIncrement());
  const pg::Role owner(GetSessionUserId());
  if (grant != nullptr && !grant->is_grant) revoke_for_every_grantor(grant, replay);
  if (const auto* alter = AS(AlterRoleStmt, tree)) pass_inherit_on(alter);
}

}  // namespace ddlrepl::statements
