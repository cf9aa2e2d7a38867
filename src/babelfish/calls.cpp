#include "babelfish/calls.hpp"

#include "babelfish/catalogs.hpp"
#include "babelfish/server.hpp"
#include "catalog/publications.hpp"
#include "core/tsql_text.hpp"
#include "pg/nodes.hpp"
#include "pg/relations.hpp"
#include "pg/session.hpp"
#include "pg/sql.hpp"

extern "C" {
#include "executor/executor.h"
#include "nodes/primnodes.h"
}

namespace ddlrepl::babelfish {
namespace {

const char* const kRename = "babelfish_sp_rename_internal";

bool is_about_domain_mappings(const std::string& name) {
  return core::contains({"babelfish_add_domain_mapping_entry", "babelfish_remove_domain_mapping_entry",
                         "babelfish_truncate_domain_mapping_table"},
                        name);
}

bool is_sent(const std::string& name) {
  return is_about_domain_mappings(name) ||
         core::contains({kRename, "sp_addextendedproperty", "sp_updateextendedproperty", "sp_dropextendedproperty",
                         "sp_addrole", "sp_droprole", "sp_addrolemember", "sp_droprolemember"},
                        name);
}

std::string name_of(const CallStmt* call) { return pg::str(PG(get_func_name(call->funcexpr->funcid))); }

// Babelfish's engine adds this field to the plan of an INSERT. This is a template so that it compiles without it too.
const Node* call_in([[maybe_unused]] const auto* insert) {
  if constexpr (requires { insert->callStmt; }) return insert->callStmt;
  return nullptr;
}

// `bytea` and sql_variant are both stored as plain bytes.
std::string as_hex(Datum value) {
  return pg::text_of(PG(DirectFunctionCall2(binary_encode, value, CStringGetTextDatum("hex"))));
}

Datum from_text(const std::string& text, Oid type) {
  if (!survives_as_text(type))
    return PG(DirectFunctionCall2(binary_decode, CStringGetTextDatum(text.c_str()), CStringGetTextDatum("hex")));
  const Oid input = pg::cached<Form_pg_type>(TYPEOID, type)->typinput;
  return PG(OidInputFunctionCall(input, pstrdup(text.c_str()), type, -1));
}

// sp_rename has taken the name apart: object, new name, schema, type of object, table.
std::string rename_text(const core::Command& step) {
  const auto part = [&](std::size_t i) { return step.arguments.at(i).value_or(""); };
  const bool column = part(3) == "CO";
  const std::string name = part(2) + '.' + (column ? part(4) + '.' : "") + part(0);
  const char* kind = column ? "COLUMN" : part(3) == "AL" ? "USERDATATYPE" : "OBJECT";
  return "EXEC sp_rename " + core::tsql::literal(name) + ", " + core::tsql::literal(part(1)) + ", '" + kind + "'";
}

}  // namespace

bool changes_schema(const CallStmt* call) {
  if (call == nullptr || call->funcexpr == nullptr) return false;
  const core::QualifiedName procedure = pg::function_name(call->funcexpr->funcid);
  return procedure.schema == "sys" && is_sent(procedure.name);
}

bool changes_domain_mappings(const CallStmt* call) {
  return changes_schema(call) && is_about_domain_mappings(name_of(call));
}

Call read_call(const CallStmt* call, ParamListInfo parameters) {
  Call result{{name_of(call), core::Language::tsql_call}, ""};
  EState* state = PG(CreateExecutorState());
  state->es_param_list_info = parameters;
  const pg::FreshSnapshot snapshot;
  core::Strings shown;
  for (Node* argument : pg::items<Node>(call->funcexpr->args)) {
    bool null = false;
    const Datum value = PG(ExecEvalExprSwitchContext(ExecPrepareExpr(reinterpret_cast<Expr*>(argument), state),
                                                     GetPerTupleExprContext(state), &null));
    const Oid type = PG(exprType(argument));
    shown.push_back(null ? "NULL" : 'N' + core::tsql::literal(pg::text_of(value, type)));
    result.step.arguments.push_back(null                     ? pg::Value()
                                    : survives_as_text(type) ? pg::text_of(value, type)
                                                             : as_hex(value));
  }
  PG(FreeExecutorState(state));
  while (!shown.empty() && shown.back() == "NULL") shown.pop_back();
  result.text =
      result.step.sql == kRename ? rename_text(result.step) : "EXEC " + result.step.sql + ' ' + core::join(shown, ", ");
  return result;
}

std::optional<std::string> text_of_role_procedure(const Node* tree) {
  using core::tsql::identifier;
  if (const auto* create = AS(CreateRoleStmt, tree))
    if (const DefElem* option = pg::option_named(create->options, "original_user_name"))
      return "CREATE ROLE " + identifier(strVal(option->arg));
  if (const auto* drop = AS(DropRoleStmt, tree))
    return "DROP ROLE " + identifier(llast_node(RoleSpec, drop->roles)->rolename);
  if (const auto* grant = AS(GrantRoleStmt, tree))
    return "ALTER ROLE " + identifier(logical_user(linitial_node(AccessPriv, grant->granted_roles)->priv_name)) +
           (grant->is_grant ? " ADD MEMBER " : " DROP MEMBER ") +
           identifier(logical_user(linitial_node(RoleSpec, grant->grantee_roles)->rolename));
  return std::nullopt;
}

void refuse_unseen_call(const PlannedStmt* plan) {
  if (!IsA(plan->planTree, ModifyTable)) return;
  const Node* inside = call_in(reinterpret_cast<const ModifyTable*>(plan->planTree));
  const auto* call = AS(CallStmt, inside);
  if (changes_schema(call) && (name_of(call).ends_with("extendedproperty") || changes_domain_mappings(call)) &&
      pg::setting("ddlrepl.capture") == "on" && catalog::any_captures(*catalog::publications()))
    refuse(name_of(call) + " inside INSERT ... EXEC");
}

bool renames_table_or_column(const core::Command& step) {
  return step.language == core::Language::tsql_call && step.sql == kRename && step.arguments.size() > 3 &&
         (step.arguments[3] == "CO" || step.arguments[3].value_or("").starts_with('U'));
}

std::optional<core::QualifiedName> target_of_property(const core::Command& step) {
  // The arguments end in three pairs of a type and a name: of a schema, of an object in it, and of a part of that.
  constexpr std::size_t kLevels = 6;
  if (!step.sql.ends_with("extendedproperty") || step.arguments.size() < kLevels) return std::nullopt;
  const auto levels = step.arguments.end() - kLevels;
  if (!levels[1]) return std::nullopt;
  return core::QualifiedName{levels[1].value_or(""), levels[3].value_or("")};
}

void run_call(const core::Command& step) {
  const int count = static_cast<int>(step.arguments.size());
  List* name = PG(lappend(lappend(NIL, makeString(pstrdup("sys"))), makeString(pstrdup(step.sql.c_str()))));
  const FuncCandidateList found =
      is_sent(step.sql) ? PG(FuncnameGetCandidates(name, count, NIL, false, false, false, true)) : nullptr;
  if (found == nullptr)
    pg::fail(
        {.sqlstate = ERRCODE_UNDEFINED_FUNCTION,
         .text = "cannot replay a call of " + pg::quoted(step.sql) + " with " + std::to_string(count) + " arguments",
         .hint = "Use the publisher's version of Babelfish."});
  std::vector<pg::Field> arguments;
  for (const pg::Value& text : step.arguments)
    arguments.push_back(text ? from_text(*text, found->args[arguments.size()]) : pg::Field());
  pg::call(found->oid, arguments);
}

}  // namespace ddlrepl::babelfish
