// Constants, columns, and the expressions that have a syntax of their own.

#include "babelfish/translate/translator.hpp"
#include "pg/relations.hpp"
#include "pg/session.hpp"
#include "pg/sql.hpp"

extern "C" {
#include "catalog/pg_operator.h"
#include "parser/parsetree.h"
}

namespace ddlrepl::translate {
namespace {

// Some translations repeat an operand, so nesting them makes the text grow fast.
constexpr std::size_t kLongestTerm = std::size_t{1} << 20;

bool is_built_in(Oid schema) { return schema == PG_CATALOG_NAMESPACE || pg::schema_name(schema) == "sys"; }

Node* evaluated_once(Node* operand) {
  if (PG(contain_volatile_functions(operand))) give_up("a random value in a simple CASE or in NULLIF");
  return operand;
}

std::string session_value(const SQLValueFunction* value) {
  switch (value->op) {
    case SVFOP_CURRENT_DATE:
      return "CURRENT_DATE";
    case SVFOP_CURRENT_TIMESTAMP:
      return "CURRENT_TIMESTAMP";
    case SVFOP_LOCALTIMESTAMP:
      return "LOCALTIMESTAMP";
    case SVFOP_CURRENT_USER:
    case SVFOP_USER:
      return "CURRENT_USER";
    case SVFOP_SESSION_USER:
      return "SESSION_USER";
    default:
      give_up("this value of the session");
  }
}

}  // namespace

Type type_of(const Node* expression) { return type_of(PG(exprType(expression)), PG(exprTypmod(expression))); }

Oid collation_of(const Node* expression) { return PG(exprCollation(expression)); }

std::string built_in_function(Oid function) {
  const Oid schema = PG(get_func_namespace(function));
  std::string name = PG(get_func_name(function));
  if (!is_built_in(schema)) give_up("function " + pg::schema_name(schema) + '.' + name);
  return name;
}

std::string built_in_operator(Oid operation) {
  const auto* row = pg::cached<Form_pg_operator>(OPEROID, operation);
  if (!is_built_in(row->oprnamespace)) give_up(std::string("the user's operator ") + NameStr(row->oprname));
  return NameStr(row->oprname);
}

std::string joined(const Terms& terms, const char* separator) {
  core::Strings texts;
  for (const Term& term : terms) texts.push_back(term.sql);
  return core::join(texts, separator);
}

Term constant(Datum value, bool is_null, const Type& type) {
  const std::string as_type = "::" + type.unbounded_sql();
  if (is_null) return {"NULL" + as_type, type};
  if (type.family == Family::bit) return {DatumGetBool(value) ? "true" : "false", type};
  // Babelfish prints binary values in a way of its own, but stores them as bytea.
  const std::string text =
      type.family == Family::binary
          ? "\\x" + pg::text_of(PG(DirectFunctionCall2(binary_encode, value, CStringGetTextDatum("hex"))))
          : pg::text_of(value, type.base);
  const bool is_bare = type.family == Family::integer && !text.starts_with('-');
  return {is_bare ? text : pg::literal(text) + as_type, type};
}

std::string Translator::collate(Oid collation) {
  const std::string name = support_.collation(collation);
  return name.empty() ? "" : " COLLATE " + name;
}

std::string Translator::fill(const std::string& pattern, const Terms& arguments) {
  core::Strings texts;
  for (const Term& argument : arguments) texts.push_back(argument.sql);
  return substituted(support_.resolve(pattern), texts);
}

// T-SQL pads the shorter of two values, strings with blanks and binary ones with zeros.
std::string Translator::sort_key(const Term& value, Oid collation) {
  if (value.type.family == Family::opaque) give_up("comparing values of type " + value.type.name());
  if (value.type.family == Family::binary) return "rtrim(" + value.sql + ", decode('00', 'hex'))";
  if (!value.type.is_string()) return value.sql;
  return '(' + (value.column.empty() ? value.sql : value.column) + "::bpchar" + collate(collation) + ')';
}

// A datetime may hold microseconds, which Babelfish neither shows nor sends.
std::string Translator::stored_value(Node* node) {
  const Term value = term(node);
  const bool may_hide_digits = value.type.family == Family::datetime && value.column.empty() && !IsA(node, Const);
  return may_hide_digits ? "date_trunc('milliseconds', " + value.sql + ')' : value.sql;
}

Terms Translator::terms(const List* nodes) {
  Terms result;
  for (Node* node : pg::items<Node>(nodes)) result.push_back(term(node));
  return result;
}

Term Translator::term(Node* node) {
  PG(check_stack_depth());
  if (!levels_.empty() && levels_.back().sees_groups)
    for (const auto& group : levels_.back().grouped)
      if (PG(equal(group.first, node))) return {fill("tsql.padded($1)", {{group.second}}), type_of(node)};
  std::optional<Term> own = scope_ == nullptr ? std::nullopt : scope_->term(node);
  Term result = own ? *own : dispatch(node);
  if (result.sql.size() > kLongestTerm) give_up("an expression that is nested so deeply");
  return result;
}

Term Translator::column(const Var* var) {
  // Babelfish uses a row's place for OUTPUT, and for changing the inner side of an outer join.
  const bool is_place = scope_ != nullptr && var->varattno == SelfItemPointerAttributeNumber;
  if (var->varattno <= 0 && !is_place) give_up("a system column or a whole row");
  std::string name;
  if (levels_.empty()) {
    name = pg::identifier(PG(get_attname(table_, var->varattno, false)));
  } else {
    const Level& level = levels_.at(levels_.size() - 1 - var->varlevelsup);
    const RangeTblEntry* entry = rt_fetch(var->varno, level.query->rtable);
    if (var->varlevelsup > 0 && level.sees_groups && !level.grouped.empty())
      give_up("a subquery that reads a string by which its outer query groups");
    if (entry->rtekind == RTE_JOIN) give_up("a column that a join has merged");
    name = level.aliases.at(var->varno - 1) + '.' +
           (entry->rtekind == RTE_RELATION ? column_name(entry->relid, var->varattno)
                                           : 'c' + std::to_string(var->varattno));
  }
  const Type type = type_of(var->vartype, var->vartypmod);
  return {type.family == Family::character ? fill("tsql.padded($1)", {{name}}) : name, type, name};
}

Term Translator::with_placeholder(const Term& value, Node* node) {
  const pg::Swap<std::optional<Term>> inside(placeholder_, value);
  return term(node);
}

Term Translator::choice(const CaseExpr* choice) {
  const Term operand = choice->arg == nullptr ? Term{} : term(evaluated_once(node_of(choice->arg)));
  std::string sql = "CASE";
  for (const CaseWhen* branch : pg::items<CaseWhen>(choice->args)) {
    sql += " WHEN " + with_placeholder(operand, node_of(branch->expr)).sql;
    sql += " THEN " + term(node_of(branch->result)).sql;
  }
  return {sql + " ELSE " + term(node_of(choice->defresult)).sql + " END", type_of(node_of(choice))};
}

Term Translator::dispatch(Node* node) {
  if (const auto* value = AS(Const, node)) return constant(value->constvalue, value->constisnull, type_of(node));
  if (const auto* var = AS(Var, node)) return column(var);
  if (is_conversion(node)) return cast(node);
  if (const auto* function = AS(FuncExpr, node)) return call(function);
  if (const auto* operands = AS(OpExpr, node)) return operation(operands);
  if (const auto* test = AS(ScalarArrayOpExpr, node)) return membership(test);
  if (const auto* branches = AS(CaseExpr, node)) return choice(branches);
  if (const auto* link = AS(SubLink, node)) return subquery(link);
  if (const auto* function = AS(Aggref, node)) return aggregate(function);
  if (const auto* function = AS(WindowFunc, node)) return window_call(function);
  if ((IsA(node, CaseTestExpr) || IsA(node, Param)) && placeholder_) return *placeholder_;

  const Type type = type_of(node);
  if (const auto* collated = AS(CollateExpr, node)) return {term(node_of(collated->arg)).sql, type};
  if (const auto* value = AS(SQLValueFunction, node)) return {session_value(value), type};
  if (const auto* first = AS(CoalesceExpr, node)) return {"COALESCE(" + joined(terms(first->args)) + ')', type};
  if (const auto* logic = AS(BoolExpr, node)) {
    const std::string operands = joined(terms(logic->args), logic->boolop == OR_EXPR ? " OR " : " AND ");
    return {(logic->boolop == NOT_EXPR ? "(NOT " : "(") + operands + ')', type};
  }
  if (const auto* test = AS(NullTest, node); test != nullptr && !test->argisrow) {
    const Term value = term(node_of(test->arg));
    return {'(' + (value.column.empty() ? value.sql : value.column) +
                (test->nulltesttype == IS_NULL ? " IS NULL)" : " IS NOT NULL)"),
            type};
  }
  if (IsA(node, NullIfExpr) || IsA(node, DistinctExpr)) {
    const auto* test = reinterpret_cast<OpExpr*>(node);
    const Term left = term(evaluated_once(static_cast<Node*>(linitial(test->args))));
    const auto [a, b] = comparable(test->opno, test->inputcollid, left, term(static_cast<Node*>(lsecond(test->args))));
    if (IsA(node, DistinctExpr)) return {'(' + a + " IS DISTINCT FROM " + b + ')', type};
    return {"CASE WHEN " + a + " = " + b + " THEN NULL ELSE " + left.sql + " END", type};
  }
  if (const auto* extreme = AS(MinMaxExpr, node); extreme != nullptr && (type.is_number() || type.has_date()))
    return {(extreme->op == IS_GREATEST ? "GREATEST(" : "LEAST(") + joined(terms(extreme->args)) + ')', type};
  give_up("this kind of expression");
}

}  // namespace ddlrepl::translate
