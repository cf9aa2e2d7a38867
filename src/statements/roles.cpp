// Statements about roles.

#include "statements/families.hpp"
#include "statements/rewrite.hpp"

namespace ddlrepl::statements {
namespace {

using core::StatementClass;

void resolve_alter(const AlterRoleStmt* statement, Rewrite& rewrite) {
  const RoleSpec* role = statement->role;
  rewrite.resolve_password(statement->options,
                           role->rolename != nullptr ? role->rolename : PG(get_rolespec_name(role)));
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
  };
}

}  // namespace ddlrepl::statements
