// Statements about roles.

#include "pg/session.hpp"
#include "pg/sql.hpp"
#include "statements/families.hpp"
#include "statements/leftovers.hpp"
#include "statements/locks.hpp"
#include "statements/rewrite.hpp"
#include "store/extension.hpp"

namespace ddlrepl::statements {
namespace {

using core::StatementClass;

void resolve_alter(const AlterRoleStmt* statement, Rewrite& rewrite) {
  const RoleSpec* role = statement->role;
  rewrite.resolve_password(statement->options,
                           role->rolename != nullptr ? role->rolename : PG(get_rolespec_name(role)));
}

// Subscribers hear of a change to a role only through a publication that carries roles.
void lock_privileges(const RoleSpecs& roles, Locks& locks) {
  if (std::ranges::any_of(*catalog::publications(), &catalog::Publication::roles)) locks.change_privileges_of(roles);
}

// A migration often joins a tenant's role and leaves it again. No other session can have used that membership.
bool others_see_membership(const char* role, const RoleSpec* member) {
  if (member->roletype == ROLESPEC_PUBLIC) return false;
  const core::Strings writers = pg::query_column(
      "SELECT xmin FROM pg_auth_members WHERE roleid = $1::oid AND member = $2::oid",
      {std::to_string(PG(get_role_oid(role, true))), std::to_string(PG(get_rolespec_oid(member, true)))});
  return std::ranges::any_of(writers, [](const std::string& writer) {
    return !TransactionIdIsCurrentTransactionId(static_cast<TransactionId>(std::stoul(writer)));
  });
}

void lock_for_revoke(const GrantRoleStmt* statement, Locks& locks) {
  if (statement->is_grant) return;
  for (const AccessPriv* role : pg::items<AccessPriv>(statement->granted_roles))
    for (RoleSpec* member : roles_in({statement->grantee_roles}))
      if (role->priv_name != nullptr && others_see_membership(role->priv_name, member))
        lock_privileges({member}, locks);
}

void lock_for_alter(const AlterRoleStmt* statement, Locks& locks) {
  for (const DefElem* option : pg::items<DefElem>(statement->options)) {
    const std::string_view name = option->defname;
    if (name == "superuser" || name == "inherit" || name == "createrole") lock_privileges({statement->role}, locks);
    if (name == "rolemembers" && statement->action < 0) lock_privileges(roles_in({option}), locks);
  }
}

// A switchover removes such a role if the publisher has lost it meanwhile, by a statement that was not captured.
void replay_create(CreateRoleStmt* statement, const Replay& replay) {
  replay.run(reinterpret_cast<Node*>(statement));
  const store::OwnTablesAccess access;
  pg::query("INSERT INTO ddlrepl.copied_roles SELECT oid FROM pg_roles WHERE rolname = $1::name ON CONFLICT DO NOTHING",
            {statement->role});
}

void replay_drop(DropRoleStmt* statement, const Replay& replay) {
  for (const RoleSpec* role : roles_in({statement->roles})) drop_leftovers_of_role(PG(get_rolespec_oid(role, true)));
  replay.run(reinterpret_cast<Node*>(statement));
}

}  // namespace

void add_roles(OperationTable& table) {
  table[T_CreateRoleStmt] = {
      .classify = always<StatementClass::role>,
      .roles = [](const CreateRoleStmt* s) { return roles_in({s->options}); },
      .resolve_text = [](const CreateRoleStmt* s, Rewrite& rewrite) { rewrite.resolve_password(s->options, s->role); },
      .replay = replay_create,
  };
  table[T_AlterRoleStmt] = {
      .classify = always<StatementClass::role>,
      .roles =
          [](const AlterRoleStmt* s) {
            return roles_in({s->options, s->role});
          },
      .only_grants_roles =
          [](const AlterRoleStmt* s) {
            return pg::has_option(s->options, "rolemembers") && list_length(s->options) == 1;
          },
      .resolve_text = resolve_alter,
      .locks = lock_for_alter,
  };
  // The subscriber's database may have another name, so a setting for one database stays local.
  table[T_AlterRoleSetStmt] = {
      .classify =
          [](const AlterRoleSetStmt* s) {
            return s->database == nullptr ? StatementClass::role : StatementClass::local;
          },
      .roles = [](const AlterRoleSetStmt* s) { return roles_in({s->role}); },
      .resolve_text = [](const AlterRoleSetStmt* s, Rewrite& rewrite) { rewrite.note_setting(s->setstmt); },
  };
  table[T_DropRoleStmt] = {.classify = always<StatementClass::role>, .replay = replay_drop};
  table[T_GrantRoleStmt] = {
      .classify = always<StatementClass::role>,
      .roles =
          [](const GrantRoleStmt* s) {
            return roles_in({s->grantee_roles, s->grantor});
          },
      .only_grants_roles = always<true>,
      .locks = lock_for_revoke,
  };
}

}  // namespace ddlrepl::statements
