// Statements about roles.

#include "statements/families.hpp"
#include "statements/locks.hpp"
#include "statements/rewrite.hpp"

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

void lock_for_revoke(const GrantRoleStmt* statement, Locks& locks) {
  if (!statement->is_grant) lock_privileges(roles_in({statement->grantee_roles}), locks);
}

void lock_for_alter(const AlterRoleStmt* statement, Locks& locks) {
  for (const DefElem* option : pg::items<DefElem>(statement->options)) {
    const std::string_view name = option->defname;
    if (name == "superuser" || name == "inherit" || name == "createrole") lock_privileges({statement->role}, locks);
    if (name == "rolemembers" && statement->action < 0) lock_privileges(roles_in({option}), locks);
  }
}

}  // namespace

void add_roles(OperationTable& table) {
  table[T_CreateRoleStmt] = {
      .classify = always<StatementClass::role>,
      .roles = [](const CreateRoleStmt* s) { return roles_in({s->options}); },
      .resolve_text = [](const CreateRoleStmt* s, Rewrite& rewrite) { rewrite.resolve_password(s->options, s->role); },
  };
  table[T_AlterRoleStmt] = {
      .classify = always<StatementClass::role>,
      .roles =
          [](const AlterRoleStmt* s) {
            return roles_in({s->options, s->role});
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
  table[T_DropRoleStmt] = {.classify = always<StatementClass::role>};
  table[T_GrantRoleStmt] = {
      .classify = always<StatementClass::role>,
      .roles =
          [](const GrantRoleStmt* s) {
            return roles_in({s->grantee_roles, s->grantor});
          },
      .locks = lock_for_revoke,
  };
}

}  // namespace ddlrepl::statements
