// EXECUTE of another procedure.

#include "babelfish/translate/routines/helpers.hpp"
#include "babelfish/translate/routines/statements.hpp"

namespace ddlrepl::translate::routines {
namespace {

// The variable that takes the parameter's value back, if the call says OUTPUT.
int output_for(const Statement& call, const Interface::Parameter& parameter, std::size_t position) {
  for (const Statement::Output& output : call.outputs)
    if (output.name.empty() ? output.position == position : output.name == parameter.name) return output.variable;
  return kNoVariable;
}

}  // namespace

Step StatementTranslator::call(const Statement& statement) {
  const auto* call = AS(CallStmt, analyzer_.query(statement.texts.at(0))->utilityStmt);
  if (call == nullptr) give_up("this form of EXECUTE");
  const Interface& callee = scope_.callee(call->funcexpr->funcid);
  Interface& caller = scope_.interface();
  if (!row_limit_.empty()) give_up("a call under SET ROWCOUNT");
  if (callee.rolls_back && (has_transaction_ || scope_.is_trigger()))
    give_up("a call, within a transaction, of a procedure with ROLLBACK");

  // CALL wants a variable for each OUTPUT parameter, and takes no subquery.
  core::Strings declarations;
  core::Strings arguments;
  core::Strings afterwards;
  for (Node* given : pg::items<Node>(call->funcexpr->args)) {
    const std::size_t position = arguments.size();
    const Interface::Parameter& parameter = callee.parameters.at(position);
    arguments.push_back(scope_.argument(given, parameter));
    const int output = output_for(statement, parameter, position);
    if (!parameter.is_output && !parameter.is_table && output == kNoVariable) continue;
    const std::string name = "\"@@argument " + std::to_string(position + 1) + '"';
    declarations.push_back("  " + name + ' ' + parameter.sql_type + " := " + std::exchange(arguments.back(), name) +
                           ';');
    if (output != kNoVariable)
      afterwards.push_back(
          scope_.assignment(output, scope_.stand_for(name + "::" + variable_type(parameter.type), parameter.type)));
  }
  if (statement.variable != kNoVariable) {
    const std::string code = callee.has_return_code ? helper("return_code", scope_.support()) + "()" : "0";
    afterwards.push_back(scope_.assignment(statement.variable, scope_.stand_for(code, INT4OID)));
  }

  if (!callee.columns.empty()) expect_columns(callee.columns);
  core::Strings code{(callee.columns.empty() ? "CALL " : "RETURN QUERY SELECT * FROM ") + callee.name + '(' +
                     core::join(arguments, ", ") + ");"};
  if (callee.needs_context) {
    const std::string set = "PERFORM set_config(" + setting_for("caller") + ", ";
    code = {set + "jsonb_build_object('trancount', " + kTranCount + ", 'doomed', " + kDoomed + ", 'xact_abort', " +
                kXactAbort + ", 'error', " + scope_.current_error() + ")::text, true);",
            code[0], set + "'', true);"};
  }
  std::ranges::move(afterwards, std::back_inserter(code));
  if (!declarations.empty()) {
    declarations.insert(declarations.begin(), "DECLARE");
    declarations.emplace_back("BEGIN");
    for (const std::string& line : code) declarations.push_back("  " + line);
    declarations.emplace_back("END;");
    code = declarations;
  }

  caller.needs_context |= callee.needs_context;
  caller.rolls_back |= callee.rolls_back;
  Step result = step(code);
  result.effects.spoils = all_facts;
  result.effects.writes = callee.writes;
  result.effects.fails_half_way = callee.fails_half_way;
  result.effects.returns_rows = !callee.columns.empty();
  return result;
}

}  // namespace ddlrepl::translate::routines
