#include "replay/role_settings.hpp"

#include "pg/compat.hpp"
#include "pg/nodes.hpp"
#include "pg/sql.hpp"

namespace ddlrepl::replay {
namespace {

// Whether it sets the role. FROM CURRENT would find the worker's value, so the publisher's takes its place.
bool resolve(VariableSetStmt* set, const std::map<std::string, std::string>& current) {
  if (set == nullptr || !is_role_setting(pg::str(set->name))) return false;
  if (const auto value = current.find(set->name); set->kind == VAR_SET_CURRENT && value != current.end()) {
    set->kind = VAR_SET_VALUE;
    set->args = PG(lappend(NIL, pg::compat::string_constant(value->second.c_str())));
  }
  return true;
}

bool resolve_all(const List* options, const std::map<std::string, std::string>& current) {
  bool sets_role = false;
  for (const DefElem* option : pg::items<DefElem>(options))
    sets_role |= resolve(AS(VariableSetStmt, option->arg), current);
  return sets_role;
}

}  // namespace

bool is_role_setting(const std::string& name) {
  return pg_strcasecmp(name.c_str(), "role") == 0 || pg_strcasecmp(name.c_str(), "session_authorization") == 0;
}

RoleSettings::RoleSettings(Node* tree, const std::map<std::string, std::string>& current) {
  if (const auto* alter = AS(AlterRoleSetStmt, tree)) needs_free_role_ = resolve(alter->setstmt, current);
  if (const auto* alter = AS(AlterFunctionStmt, tree)) needs_free_role_ = resolve_all(alter->actions, current);
  auto* create = AS(CreateFunctionStmt, tree);
  if (create == nullptr || !resolve_all(create->options, current)) return;
  for (DefElem* option : pg::items<DefElem>(std::exchange(create->options, NIL))) {
    List*& list = AS(VariableSetStmt, option->arg) != nullptr ? postponed_ : create->options;
    list = PG(lappend(list, option));
  }
  no_body_check_.emplace(check_function_bodies, false);
}

void RoleSettings::add_to_new_routine(std::span<const ObjectAddress> created) const {
  for (const ObjectAddress& routine : created) {
    if (postponed_ == NIL || routine.classId != ProcedureRelationId) continue;
    const std::string sql = "ALTER ROUTINE " + pg::str(PG(getObjectIdentity(&routine, false))) + " RESET ALL";
    Node* alter = pg::parse(sql).at(0)->stmt;
    AS(AlterFunctionStmt, alter)->actions = postponed_;
    const pg::FreeRole free_role;
    pg::run_utility(alter, sql.c_str(), 0, 0);
  }
}

}  // namespace ddlrepl::replay
