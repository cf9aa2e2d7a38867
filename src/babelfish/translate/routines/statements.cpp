// Control flow, assignments, errors and cursors.

#include "babelfish/translate/routines/statements.hpp"

#include "babelfish/translate/routines/helpers.hpp"
#include "pg/session.hpp"
#include "pg/sql.hpp"

namespace ddlrepl::translate::routines {
namespace {

using Kind = Statement::Kind;

constexpr int kHighestSeverityOfNotice = 10;

// A constant, a variable, or a value such as SCOPE_IDENTITY().
bool is_plain_value(Node* node) {
  const auto* call = AS(FuncExpr, node);
  if (call == nullptr) return IsA(node, Const) || IsA(node, Param);
  return call->args == NIL && !is_translated_schema(PG(get_func_namespace(call->funcid)));
}

}  // namespace

StatementTranslator::StatementTranslator(RoutineScope& scope)
    : scope_(scope),
      analyzer_(scope.analyzer()),
      counts_rows_(scope.source().mentions("@@rowcount") || scope.source().mentions("rowcount_big")),
      keeps_identity_(scope.source().mentions("identity")) {}

Step StatementTranslator::step(core::Strings code, Step::Kind kind) {
  return {kind, line_, std::move(code), scope_.take_effects()};
}

Step StatementTranslator::counting(Step step, const std::string& rows) const {
  step.effects.sets |= row_count;
  if (!counts_rows_) return step;
  step.code.push_back(rows == "ROW_COUNT" ? std::string("GET DIAGNOSTICS ") + kRowCount + " = ROW_COUNT;"
                                          : kRowCount + (" := " + rows + ';'));
  return step;
}

std::string StatementTranslator::text_value(const std::string& expression) {
  Node* value = analyzer_.expression(expression);
  const Type type = type_of(value);
  if (!type.is_string() && !type.is_integer()) give_up("a message with a value of type " + type.name());
  return scope_.value(value) + "::text";
}

std::string StatementTranslator::integer_value(const std::string& expression) {
  return scope_.assigned(analyzer_.expression(expression), INT4OID, -1);
}

Step StatementTranslator::with_condition(Step::Kind kind, const Statement& statement) {
  Node* condition = analyzer_.expression(statement.texts.at(0));
  if (type_of(condition).family != Family::bit) give_up("this condition");
  Step result = step({'(' + scope_.value(condition) + ')'}, kind);
  result.body = translate(statement.body);
  result.alternative = translate(statement.alternative);
  return result;
}

Step StatementTranslator::attempt(const Statement& statement) {
  scope_.interface().needs_context = true;
  Step result{.kind = Step::Kind::attempt, .line = line_, .number = ++numbered_, .body = translate(statement.body)};
  scope_.handlers.push_back(result.number);
  result.alternative = translate(statement.alternative);
  scope_.handlers.pop_back();
  return result;
}

Step StatementTranslator::assignment(const Statement& statement) {
  Node* value = analyzer_.expression(statement.texts.at(0));
  Step result = step({scope_.assignment(statement.variable, value)});
  const Type target = type_of(scope_.variable(statement.variable).type);
  const Type given = type_of(value);
  // An identity is a numeric only in name.
  const bool fits = given.family == target.family || (IsA(value, FuncExpr) && target.is_integer());
  result.effects.can_fail = !is_plain_value(value) || !(fits || IsA(value, Const));
  return counting(result, "1");
}

void StatementTranslator::add_return(const Statement& statement, Steps& steps) {
  const Source& source = scope_.source();
  if (!statement.texts.empty()) {
    if (source.is_trigger || source.returns_rows) give_up("RETURN with a value here");
    Node* value = analyzer_.expression(statement.texts[0]);
    scope_.interface().has_return_code = source.is_procedure;
    steps.push_back(
        step({kResult +
              (" := " + (source.is_procedure ? scope_.assigned(value, INT4OID, -1)
                                             : scope_.assigned(value, source.result, source.result_modifier))) +
              ';'}));
    steps.back().effects.can_fail = !is_plain_value(value);
  }
  steps.push_back({.kind = Step::Kind::leave, .line = line_, .effects = {.can_fail = false}});
}

Step StatementTranslator::raise(const Statement& statement) {
  const core::Strings& given = statement.texts;
  core::Strings& support = scope_.support();
  if (given.empty()) {
    if (scope_.handlers.empty()) give_up("THROW outside a CATCH block");
    return step({"PERFORM " + helper("rethrow", support) + '(' + scope_.current_error() + ");"}, Step::Kind::fail);
  }
  const std::string perform = "PERFORM " + helper("raise_error", support) + '(';
  if (statement.kind == Kind::throw_error)
    return step({perform + integer_value(given.at(0)) + ", 16, " + integer_value(given.at(2)) + ", " +
                 text_value(given.at(1)) + ");"},
                Step::Kind::fail);

  Node* format = analyzer_.expression(given.at(0));
  if (!type_of(format).is_string()) give_up("RAISERROR with the number of a message");
  const std::string text = constant_text(format).value_or("");
  for (std::size_t at = text.find('%'); at != std::string::npos; at = text.find('%', at + 1))
    if (std::string_view("dis").find(text[at + 1]) == std::string::npos) give_up("RAISERROR with this format");
  core::Strings arguments;
  for (std::size_t i = 3; i < given.size(); i++) arguments.push_back(text_value(given[i]));
  const std::optional<std::string> severity = constant_text(analyzer_.expression(given.at(1)));
  const bool is_notice = severity && std::stoi(*severity) <= kHighestSeverityOfNotice;
  Step result = step({perform + "50000, " + integer_value(given[1]) + ", " + integer_value(given.at(2)) + ", " +
                      helper("format_message", support) + '(' + text_value(given[0]) + ", ARRAY[" +
                      core::join(arguments, ", ") + "]::text[]));"});
  result.effects.raises = result.effects.can_fail = !is_notice;
  result.effects.spoils |= row_count;
  return result;
}

Step StatementTranslator::use_cursor(const Statement& statement) {
  const int cursor = statement.variable;
  const std::string name = scope_.name_of(cursor);
  if (statement.kind == Kind::declare_cursor) {
    if (!cursor_queries_.emplace(cursor, analyzer_.query(statement.texts.at(0))).second)
      give_up("a second cursor of the same name");
    return counting(step({}), "0");
  }
  if (!cursor_queries_.contains(cursor)) give_up("a cursor that the routine has not declared");
  const Query* query = cursor_queries_.at(cursor);
  if (statement.kind == Kind::open) {
    opened_.insert(cursor);
    return counting(step({"OPEN " + name + " NO SCROLL FOR " + rows_of(query, "*") + ';'}), "0");
  }
  if (statement.kind == Kind::close) return counting(step({"CLOSE " + name + ';'}), "0");
  if (statement.kind == Kind::deallocate) return counting(step({close_if_open(name)}), "0");

  core::Strings code{"FETCH " + name + " INTO " + kRow + ';', kFetchStatus + std::string(" := FOUND::integer - 1;")};
  std::ranges::move(assign_from_row(query, statement.targets), std::back_inserter(code));
  Step result = counting(step(code), kFetchStatus + std::string(" + 1"));
  result.effects.sets |= fetch_status;
  return result;
}

void StatementTranslator::declare_table(const Statement& statement) {
  const Variable& variable = scope_.variable(statement.variable);
  if (OidIsValid(variable.type)) return scope_.tables().add_like(variable.name, relation_of_table_type(variable.type));
  const std::string text = "CREATE TABLE t " + statement.texts.at(0);
  scope_.tables().add_defined(variable.name, AS(CreateStmt, analyzer_.parse(text).at(0)), text);
}

void StatementTranslator::add(const Statement& statement, Steps& steps) {
  const auto jump = [&](Step::Kind kind) { return Step{.kind = kind, .line = line_, .effects = {.can_fail = false}}; };
  switch (statement.kind) {
    case Kind::assignment:
      return steps.push_back(assignment(statement));
    case Kind::choice:
      return steps.push_back(with_condition(Step::Kind::choice, statement));
    case Kind::loop:
      return steps.push_back(with_condition(Step::Kind::loop, statement));
    case Kind::break_loop:
      return steps.push_back(jump(Step::Kind::break_loop));
    case Kind::continue_loop:
      return steps.push_back(jump(Step::Kind::continue_loop));
    case Kind::try_catch:
      return steps.push_back(attempt(statement));
    case Kind::return_value:
      return add_return(statement, steps);
    case Kind::sql:
      return add_sql(statement, steps);
    case Kind::call:
      return steps.push_back(call(statement));
    case Kind::print:
      return steps.push_back(
          counting(step({"RAISE NOTICE '%', coalesce(" + text_value(statement.texts.at(0)) + ", '');"}), "0"));
    case Kind::raiserror:
    case Kind::throw_error:
      return steps.push_back(raise(statement));
    case Kind::declare_table:
      declare_table(statement);
      return steps.push_back({.line = line_, .effects = {.spoils = row_count, .can_fail = false}});
    case Kind::declare_cursor:
    case Kind::open:
    case Kind::fetch:
    case Kind::close:
    case Kind::deallocate:
      return steps.push_back(use_cursor(statement));
    case Kind::return_query:
    case Kind::other:
      give_up(statement.kind == Kind::other ? statement.texts.at(0) : "RETURN with a query here");
  }
}

// T-SQL looks for a table only when it reaches the statement, so the routine's other paths work without it.
void StatementTranslator::add_or_fail(const Statement& statement, Steps& steps) {
  try {
    add(statement, steps);
  } catch (const MissingRelation& missing) {
    if (statement.kind == Kind::declare_cursor) throw;  // It would fail only at OPEN.
    scope_.note_failing_line(line_, missing.what());
    const std::string detail = "Babelfish lacked it, so line " + std::to_string(line_) + " has not been translated.";
    steps.push_back(step({"RAISE undefined_table USING MESSAGE = " + pg::literal(missing.what()) +
                          ", DETAIL = " + pg::literal(detail) + ';'},
                         Step::Kind::fail));
  }
}

Steps StatementTranslator::translate(const std::vector<Statement>& statements) {
  PG(check_stack_depth());
  const pg::Swap<int> deeper(depth_, depth_ + 1);
  Steps steps;
  for (const Statement& statement : statements) {
    if (statement.line > 0) line_ = statement.line;
    at_line(line_, [&] { add_or_fail(statement, steps); });
  }
  return steps;
}

void at_line(int line, const std::function<void()>& translate) {
  try {
    translate();
  } catch (const UntranslatableLine&) {
    throw;
  } catch (const Untranslatable& reason) {
    throw UntranslatableLine(line, reason.what());
  } catch (const pg::Error& error) {
    if (is_transient(error)) throw;
    throw UntranslatableLine(line, error.what());
  }
}

bool is_transient(const pg::Error& error) {
  const int code = error.data().sqlerrcode;
  return ERRCODE_TO_CATEGORY(code) == ERRCODE_OPERATOR_INTERVENTION || code == ERRCODE_LOCK_NOT_AVAILABLE ||
         code == ERRCODE_T_R_DEADLOCK_DETECTED;
}

std::string close_if_open(const std::string& cursor) {
  return "IF EXISTS (SELECT FROM pg_catalog.pg_cursors c WHERE c.name = " + cursor + "::text) THEN CLOSE " + cursor +
         "; END IF;";
}

}  // namespace ddlrepl::translate::routines
