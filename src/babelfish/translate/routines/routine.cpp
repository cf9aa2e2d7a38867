#include "babelfish/translate/routines/routine.hpp"

#include "babelfish/translate/objects.hpp"
#include "babelfish/translate/routines/helpers.hpp"
#include "pg/columns.hpp"
#include "pg/sql.hpp"

namespace ddlrepl::translate::routines {
namespace {

void append(core::Strings& lines, const core::Strings& more) { lines.insert(lines.end(), more.begin(), more.end()); }

std::string dollar_quoted(const std::string& text) {
  std::string tag = "$body$";
  while (text.find(tag) != std::string::npos) tag.insert(tag.size() - 1, "_");
  // ddlrepl diff tells a translation from the DBA's own routines by this line.
  return tag + "\n-- Translated from T-SQL by ddlrepl.\n" + text + '\n' + tag;
}

bool is_parameter(const Source& source, const Variable& variable) {
  return std::ranges::find(source.parameters, variable.name, &Source::Parameter::name) != source.parameters.end();
}

int number_of(const Compiled& compiled, const std::string& name) {
  const auto is_it = [&](const auto& entry) { return entry.second.name == name; };
  const auto found = std::ranges::find_if(compiled.variables, is_it);
  if (found == compiled.variables.end()) give_up("parameter " + name);
  return found->first;
}

// The variables that the translation's own code uses.
core::Strings own_declarations(RoutineScope& scope, const core::Strings& lines) {
  const Source& source = scope.source();
  const std::string text = core::join(lines, "\n");
  core::Strings declarations;
  const auto declare = [&](const std::string& name, const std::string& rest) {
    if (text.find(name) != std::string::npos) declarations.push_back(name + ' ' + rest + ';');
  };
  if (scope.interface().needs_context) {
    const std::string caller = kCaller;
    // A trigger always runs in a transaction, which any error dooms.
    declare(caller, "jsonb := " + (scope.is_trigger() ? R"('{"trancount": 1, "doomed": false, "xact_abort": true}')"
                                                      : helper("caller", scope.support()) + "()"));
    declare(kTranCount, "integer := " + caller + " ->> 'trancount'");
    declare(kDoomed, "boolean := " + caller + " ->> 'doomed'");
    declare(kXactAbort, "boolean := " + caller + R"( @> '{"xact_abort": true}')");
  }
  declare(kRowCount, "bigint");
  declare(kIdentity, "numeric");
  declare(kFetchStatus, "integer");
  declare(kRow, "record");
  if (!source.is_trigger && !source.returns_rows)
    declare(kResult, source.is_procedure ? "integer" : variable_type(source.result));
  return declarations;
}

void describe_parameters(RoutineScope& scope) {
  const Compiled& compiled = scope.analyzer().compiled();
  for (const Source::Parameter& parameter : scope.source().parameters) {
    const int number = number_of(compiled, parameter.name);
    const Variable& variable = compiled.variables.at(number);
    scope.interface().parameters.push_back(
        {parameter.name, parameter.type, parameter_type(parameter.type), parameter.is_output, variable.is_table});
    if (variable.is_table)
      scope.tables().add_readable(parameter.name, relation_of_table_type(parameter.type),
                                  "unnest(" + scope.name_of(number) + ')');
  }
}

// In PostgreSQL, each parameter after one with a default needs a default too.
std::string parameter_list(RoutineScope& scope) {
  core::Strings list;
  bool needs_default = false;
  for (const Interface::Parameter& parameter : scope.interface().parameters) {
    Node* given = scope.source().parameters.at(list.size()).default_value;
    needs_default |= given != nullptr;
    std::string sql = (parameter.is_output ? "INOUT " : "") + pg::identifier(parameter.name) + ' ' + parameter.sql_type;
    if (given != nullptr)
      sql += " DEFAULT " + scope.argument(given, parameter);
    else if (needs_default)
      sql += " DEFAULT " + helper("missing_argument", scope.support()) + "(NULL::" + parameter.sql_type + ", " +
             pg::literal(parameter.name) + ')';
    list.push_back(sql);
  }
  return '(' + core::join(list, ", ") + ')';
}

// PostgreSQL can merge a function in SQL into the query that calls it.
std::string inline_function(RoutineScope& scope, const Statement& statement) {
  std::string sql;
  at_line(statement.line, [&] {
    scope.fit_parameters_where_they_are_read();
    sql = StatementTranslator(scope).result_set(scope.analyzer().query(statement.texts.at(0)));
    if (scope.take_effects().reads != 0) give_up("a value of the session in an inline function");
  });
  return dollar_quoted(sql);
}

// The first statement of such a function declares the table that it returns.
Frame frame_of_table_function(RoutineScope& scope) {
  const std::string& name = scope.variable(scope.analyzer().compiled().body.at(0).variable).name;
  const pg::OpenRelation table(scope.analyzer().relation_named(name), AccessShareLock);
  core::Strings list;
  for (const FormData_pg_attribute& column : pg::columns_of(table)) {
    const ResultColumn result{pg::identifier(NameStr(column.attname)), variable_type(column.atttypid)};
    list.push_back(scope.value(scope.stand_for("r." + result.name, column.atttypid)) + "::" + result.type);
    scope.interface().columns.push_back(result);
  }
  return {
      .last = {"RETURN QUERY SELECT " + core::join(list, ", ") + " FROM " + scope.tables().find(name)->sql + " r;"}};
}

Frame frame_of_routine(RoutineScope& scope) {
  const Source& source = scope.source();
  Interface& interface = scope.interface();
  Frame frame = source.returns_rows ? frame_of_table_function(scope) : Frame();
  for (Interface::Parameter& parameter : interface.parameters) {
    const int number = number_of(scope.analyzer().compiled(), parameter.name);
    if (parameter.is_table) continue;
    if (const std::string name = scope.name_of(number), fitted = scope.fitted_parameter(number); fitted != name)
      frame.first.push_back(name + " := " + fitted + ';');
    if (interface.columns.empty() || !std::exchange(parameter.is_output, false)) continue;
    if (scope.is_assigned(number)) give_up("a procedure that both sets an OUTPUT parameter and returns rows");
  }
  if (interface.has_return_code) {
    helper("return_code", scope.support());
    frame.last.push_back("PERFORM set_config(" + setting_for("return_code") + ", coalesce(" + kResult +
                         ", 0)::text, false);");
  }
  return frame;
}

std::string result_clause(const Source& source, const Interface& interface) {
  core::Strings columns;
  for (const ResultColumn& column : interface.columns) columns.push_back(column.name + ' ' + column.type);
  if (!columns.empty()) return " RETURNS TABLE (" + core::join(columns, ", ") + ')';
  return source.is_procedure ? "" : " RETURNS " + variable_type(source.result);
}

}  // namespace

std::string translate_block(RoutineScope& scope, const std::function<Frame(const StatementTranslator&)>& frame_of) {
  const Source& source = scope.source();
  Interface& interface = scope.interface();
  StatementTranslator translator(scope);
  const Steps steps = translator.translate(scope.analyzer().compiled().body);
  interface.writes = any_step(steps, [](const Step& step) { return step.effects.writes; });
  interface.fails_half_way = check_flow(steps, scope.is_trigger() ? row_count : 0U);
  const Frame frame = frame_of(translator);
  const Printed body = print(steps, source.name.name, scope.support());

  core::Strings lines = frame.first;
  append(lines, scope.tables().creation());
  append(lines, body.lines);
  if (interface.needs_context)
    lines.push_back("PERFORM " + helper("check_transaction", scope.support()) + '(' + kCaller + ", " + kTranCount +
                    ", " + kDoomed + ");");
  append(lines, frame.last);
  for (int cursor : translator.cursors()) lines.push_back(close_if_open(scope.name_of(cursor)));
  append(lines, scope.tables().removal());
  if (source.is_trigger) lines.emplace_back("RETURN NULL;");
  if (!source.is_trigger && !source.is_procedure && !source.returns_rows)
    lines.push_back(std::string("RETURN ") + kResult + ';');

  core::Strings declarations = own_declarations(scope, lines);
  append(declarations, frame.declarations);
  append(declarations, body.declarations);
  for (const auto& [number, variable] : scope.analyzer().compiled().variables) {
    const bool is_users = variable.name.starts_with('@') && !variable.name.starts_with("@@");
    if (variable.type == REFCURSOROID)
      declarations.push_back(scope.name_of(number) + " refcursor;");
    else if (is_users && !variable.is_table && !is_parameter(source, variable))
      declarations.push_back(scope.name_of(number) + ' ' + variable_type(variable.type) + ';');
  }
  // The columns of the result are variables too, which a query must not see.
  return dollar_quoted("#variable_conflict use_column\n" +
                       (declarations.empty() ? "" : "DECLARE\n  " + core::join(declarations, "\n  ") + '\n') +
                       "BEGIN\n  " + core::join(lines, "\n  ") + "\nEND");
}

core::Piece routine_piece(const std::string& key, const std::string& word, const std::string& schema,
                          const std::string& name, const std::string& types, const std::string& header,
                          const std::string& rest) {
  Piece piece{.kind = PieceKind::routine, .schema = schema, .name = name};
  const std::string start = word + ' ' + piece.qualified_name();
  piece.key = key + '/' + digest(start + header);
  piece.definition = "CREATE " + start + header + rest;
  piece.version = digest(piece.definition);
  piece.signature = start + '(' + types + ')';
  piece.undo = "DROP " + piece.signature;
  return piece;
}

core::Piece translate_routine(Analyzer& analyzer, Interface& interface, const FindRoutine& find_routine, Needs& needs) {
  const Source& source = analyzer.source();
  interface.name = pg::qualified(source.name);
  RoutineScope scope(analyzer, interface, find_routine, needs, nullptr);
  describe_parameters(scope);

  const std::vector<Statement>& statements = analyzer.compiled().body;
  const bool is_inline = !statements.empty() && statements[0].kind == Statement::Kind::return_query;
  const std::string body = is_inline ? inline_function(scope, statements[0])
                                     : translate_block(scope, [&](const auto&) { return frame_of_routine(scope); });
  const bool is_procedure = source.is_procedure && interface.columns.empty();
  const bool has_tables = !scope.tables().creation().empty();
  if (scope.is_recursive() &&
      (has_tables || !interface.columns.empty() || interface.has_return_code || interface.needs_context))
    give_up("recursion in this kind of routine");
  interface.fails_half_way |= scope.is_recursive() && interface.writes;
  const bool is_volatile = source.is_procedure || has_tables || (source.is_volatile && !is_inline);

  core::Strings types;
  for (const Interface::Parameter& parameter : interface.parameters) types.push_back(parameter.sql_type);
  Piece piece = routine_piece(
      key_of({ProcedureRelationId, source.oid}), is_procedure ? "PROCEDURE" : "FUNCTION",
      pg::identifier(source.name.schema), pg::identifier(source.name.name), core::join(types, ", "),
      parameter_list(scope) + result_clause(source, interface),
      std::string(is_inline ? " LANGUAGE sql" : " LANGUAGE plpgsql") + (is_volatile ? "" : " STABLE") + " AS " + body);
  piece.rank = interface.rank;
  // Its callers are translated again when this changes.
  for (bool fact : {interface.writes, interface.fails_half_way, interface.rolls_back})
    piece.version += fact ? '+' : '-';
  return piece;
}

}  // namespace ddlrepl::translate::routines
