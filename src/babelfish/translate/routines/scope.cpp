#include "babelfish/translate/routines/scope.hpp"

#include "babelfish/translate/objects.hpp"
#include "babelfish/translate/routines/helpers.hpp"
#include "pg/columns.hpp"
#include "pg/sql.hpp"

namespace ddlrepl::translate::routines {
namespace {

// The ids of the Params that stand for SQL begin here, far above those of the variables.
constexpr int kFirstStandIn = 1 << 24;

bool is_users(Oid function) { return is_translated_schema(PG(get_func_namespace(function))); }

// An argument is of a type that PostgreSQL's clients would send, which may hold more than the parameter does.
Oid type_of_argument(const Type& type) {
  if (type.family == Family::smallint) return INT4OID;
  if (type.family == Family::money) return NUMERICOID;
  return type.family == Family::datetime || type.family == Family::smalldatetime ? TIMESTAMPOID : type.base;
}

}  // namespace

std::string variable_type(Oid oid) {
  const Type type = type_of(oid);
  if (type.family == Family::opaque || type.base == REFCURSOROID) give_up("a value of type " + type.name());
  return type.unbounded_sql();
}

// PostgreSQL would not pass the number 1 to a smallint.
std::string parameter_type(Oid type) {
  if (OidIsValid(PG(get_typ_typrelid(type)))) return pg::qualified(pg::name_of(relation_of_table_type(type))) + "[]";
  return type_of(type).family == Family::smallint ? "integer" : variable_type(type);
}

RoutineScope::RoutineScope(Analyzer& analyzer, Interface& interface, const FindRoutine& find_routine, Needs& needs,
                           Firing* firing)
    : analyzer_(analyzer),
      interface_(interface),
      find_routine_(find_routine),
      needs_(needs),
      firing_(firing),
      tables_(analyzer, needs.support),
      translator_(needs.support, *this) {}

void RoutineScope::use_relation(Oid relation) {
  if (needs_.relations.insert(relation).second && !layers_of_views(relation))
    give_up(pg::name_of(relation).text() + ", which it uses,");
}

void RoutineScope::note_relations() {
  for (Oid relation : translator_.relations_read()) use_relation(relation);
}

std::string RoutineScope::value(Node* expression) {
  std::string sql = translator_.term(expression).sql;
  note_relations();
  return sql;
}

std::string RoutineScope::statement(const Query* query) {
  std::string sql = translator_.select(query);
  note_relations();
  return sql;
}

std::string RoutineScope::assigned(Node* value, Oid type, int32 modifier) {
  return this->value(analyzer_.assigned(value, type, modifier));
}

std::string RoutineScope::assignment(int number, Node* value) {
  const Variable& target = variable(number);
  if (target.is_table || !target.name.starts_with('@')) give_up("this SET");
  assigned_.insert(number);
  return name_of(number) + " := " + assigned(value, target.type, target.modifier) + ';';
}

Node* RoutineScope::stand_for(const std::string& sql, Oid oid, int32 modifier) {
  const Type type = type_of(oid, modifier);
  stand_ins_.push_back({type.family == Family::character ? translator_.padded(sql) : sql, type});
  return node_of(make_parameter(kFirstStandIn + static_cast<int>(stand_ins_.size()) - 1, oid, modifier));
}

const Variable& RoutineScope::variable(int number) const { return analyzer_.compiled().variables.at(number); }

std::string RoutineScope::name_of(int number) const {
  const std::string& name = variable(number).name;
  return pg::identifier(name.starts_with('@') ? name : "@@cursor " + std::to_string(number));
}

std::string RoutineScope::fitted_parameter(int number) {
  const Variable& parameter = variable(number);
  const Oid given = type_of_argument(type_of(parameter.type));
  stand_ins_.push_back({name_of(number), type_of(given)});
  Param* argument = make_parameter(kFirstStandIn + static_cast<int>(stand_ins_.size()) - 1, given, -1);
  return assigned(node_of(argument), parameter.type, parameter.modifier);
}

const Interface& RoutineScope::callee(Oid routine) {
  const Interface& found = find_routine_(routine);
  is_recursive_ |= &found == &interface_;
  if (&found != &interface_) interface_.rank = std::max(interface_.rank, found.rank + 1);
  effects_.spoils |= row_count | fetch_status;
  return found;
}

std::vector<Node*> RoutineScope::arguments_of(const FuncExpr* call) const {
  List* arguments = NIL;
  analyzer_.in_tsql([&] {
    arguments = PG(expand_function_arguments(call->args, false, call->funcresulttype,
                                             SearchSysCacheCopy1(PROCOID, ObjectIdGetDatum(call->funcid))));
  });
  return pg::items<Node>(arguments);
}

std::string RoutineScope::argument(Node* given, const Interface::Parameter& parameter) {
  if (!parameter.is_table) return '(' + assigned(given, parameter.type, -1) + ")::" + parameter.sql_type;
  const auto* reference = AS(Param, given);
  const LocalTables::Table* table =
      reference == nullptr ? nullptr : tables_.find(variable(reference->paramid - 1).name);
  if (table == nullptr) give_up("this argument for a table");
  if (!table->is_writable) return name_of(reference->paramid - 1);
  return "ARRAY(SELECT ROW(t.*)::" + pg::qualified(pg::name_of(relation_of_table_type(parameter.type))) + " FROM " +
         table->sql + " t)";
}

std::string RoutineScope::call(const FuncExpr* call) {
  const Interface& called = callee(call->funcid);
  core::Strings arguments;
  for (Node* given : arguments_of(call)) arguments.push_back(argument(given, called.parameters.at(arguments.size())));
  return called.name + '(' + core::join(arguments, ", ") + ')';
}

std::string RoutineScope::current_error() const {
  return handlers.empty() ? std::string("(") + kCaller + " -> 'error')" : error_variable(handlers.back());
}

// Babelfish takes a column of an INSERT for updated if the statement names it, or if it has a default.
std::string RoutineScope::is_updated(const FuncExpr* call) {
  if (firing_ == nullptr) give_up("UPDATE() outside a trigger");
  const std::string name = in_lower_case(constant_text(static_cast<Node*>(linitial(call->args))).value_or(""));
  for (const FormData_pg_attribute& column : pg::columns_of(pg::OpenRelation(firing_->table, AccessShareLock))) {
    if (NameStr(column.attname) != name) continue;
    if (column.attgenerated != '\0' || type_of(column.atttypid).is_rowversion) give_up("UPDATE() of this column");
    if (firing_->event == Firing::Event::remove) return "false";
    if (firing_->event == Firing::Event::insert && !column.attnotnull && !column.atthasdef)
      give_up("UPDATE() of a column that an INSERT may leave out");
    if (firing_->event == Firing::Event::insert) return "true";
    firing_->tested_columns.insert(column.attnum);
    return updated_variable(column.attnum);
  }
  give_up("UPDATE() of a column that the table lacks");
}

std::optional<Term> RoutineScope::session_value(const FuncExpr* call) {
  const std::string name = built_in_function(call->funcid);
  const Type type = type_of(node_of(call));
  const auto typed = [&](const std::string& sql, unsigned facts = 0) {
    effects_.reads |= facts;
    return Term{sql + "::" + type.unbounded_sql(), type};
  };
  if (name == "error") give_up("@@ERROR");  // An error that is not caught ends the call.
  if (name == "update") return typed(is_updated(call));
  if (name == "rowcount" || name == "rowcount_big") return typed(kRowCount, row_count);
  if (name == "fetch_status") return typed(kFetchStatus, fetch_status);
  if (name == "scope_identity") return typed(kIdentity);
  if (name == "babelfish_get_last_identity_numeric") return typed(kIdentity, last_identity);

  const bool is_of_error = core::contains(
      {"error_number", "error_severity", "error_state", "error_message", "error_procedure", "error_line"}, name);
  if (!is_of_error && name != "trancount" && name != "xact_state") return std::nullopt;
  if (!source().is_procedure && !is_trigger()) give_up(name + " in a function");
  interface_.needs_context = true;
  if (is_of_error) return typed('(' + current_error() + " ->> '" + name.substr(strlen("error_")) + "')");
  if (name == "trancount") return typed(kTranCount);
  return typed(std::string("CASE WHEN ") + kDoomed + " THEN -1 ELSE least(" + kTranCount + ", 1) END");
}

std::optional<Term> RoutineScope::term(Node* node) {
  // Babelfish runs such an expression as a query, and counts its row.
  if (IsA(node, SubLink)) effects_.spoils |= row_count;
  if (const auto* parameter = AS(Param, node); parameter != nullptr && parameter->paramkind == PARAM_EXTERN) {
    if (parameter->paramid >= kFirstStandIn) return stand_ins_.at(parameter->paramid - kFirstStandIn);
    const int number = parameter->paramid - 1;
    if (variable(number).is_table) give_up("a table as a value");
    const Type type = type_of(node);
    if (fits_parameters_) return Term{fitted_parameter(number), type};
    return Term{name_of(number) + (type.family == Family::smallint ? "::smallint" : ""), type};
  }
  const auto* function = AS(FuncExpr, node);
  if (function == nullptr) return std::nullopt;
  if (!is_users(function->funcid)) return session_value(function);
  if (function->funcretset) give_up("a table function outside FROM");
  return Term{call(function), type_of(node)};
}

std::optional<std::string> RoutineScope::source_of(const RangeTblEntry* entry) {
  if (entry->rtekind == RTE_RELATION) {
    const LocalTables::Table* table = tables_.find(entry->relid);
    return table == nullptr ? std::nullopt : std::optional(table->sql);
  }
  const bool is_call = entry->rtekind == RTE_FUNCTION && list_length(entry->functions) == 1 && !entry->funcordinality;
  const auto* function = is_call ? AS(FuncExpr, AS(RangeTblFunction, linitial(entry->functions))->funcexpr) : nullptr;
  if (function == nullptr) return std::nullopt;
  if (!is_users(function->funcid)) {
    if (built_in_function(function->funcid) != "string_split") return std::nullopt;
    return helper("string_split", needs_.support) + '(' + value(static_cast<Node*>(linitial(function->args))) + ", " +
           value(static_cast<Node*>(lsecond(function->args))) + ')';
  }
  // An inline function has kept the columns that it had when it was made.
  if (std::ssize(callee(function->funcid).columns) != list_length(entry->eref->colnames))
    give_up("a call of a function whose columns have changed");
  return call(function);
}

}  // namespace ddlrepl::translate::routines
