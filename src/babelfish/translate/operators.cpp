// Comparisons, arithmetic, LIKE and IN.

#include "babelfish/translate/translator.hpp"
#include "pg/relations.hpp"
#include "pg/sql.hpp"

extern "C" {
#include "catalog/pg_operator.h"
}

namespace ddlrepl::translate {
namespace {

bool is_comparison(const std::string& name) { return core::contains({"=", "<>", "<", "<=", ">", ">="}, name); }

[[noreturn]] void no_operator(const std::string& name, const Terms& operands) {
  core::Strings types;
  for (const Term& operand : operands) types.push_back(operand.type.name());
  give_up("operator " + name + " on " + core::join(types, " and "));
}

// Whether a condition is part of a FROM, WHERE or HAVING clause, with only AND, OR and NOT above it.
bool is_predicate(const Node* condition, const Node* clause) {
  if (clause == nullptr || clause == condition) return clause != nullptr;
  std::vector<Node*> parts;
  if (const auto* query = AS(Query, clause)) parts = {node_of(query->jointree), query->havingQual};
  if (const auto* join = AS(JoinExpr, clause)) parts = {join->larg, join->rarg, join->quals};
  if (const auto* logic = AS(BoolExpr, clause)) parts = pg::items<Node>(logic->args);
  if (const auto* from = AS(FromExpr, clause)) {
    parts = pg::items<Node>(from->fromlist);
    parts.push_back(from->quals);
  }
  return std::ranges::any_of(parts, [&](const Node* part) { return is_predicate(condition, part); });
}

}  // namespace

// The two operands, written so that PostgreSQL's operator of the same name gives Babelfish's answer.
std::pair<std::string, std::string> Translator::comparable(Oid comparison, Oid collation, const Term& left,
                                                           const Term& right) {
  const auto* declared = pg::cached<Form_pg_operator>(OPEROID, comparison);
  const Type& a = left.type;
  const Type& b = right.type;
  const bool is_postgres = declared->oprnamespace == PG_CATALOG_NAMESPACE;
  // Values of the types text and ntext are compared with their trailing blanks.
  if (a.is_string() && b.is_string() && declared->oprleft == TEXTOID && declared->oprright == TEXTOID)
    return {'(' + left.sql + collate(collation) + ')', right.sql};
  if (a.is_string() && b.is_string()) return {sort_key(left, collation), sort_key(right, InvalidOid)};
  if (a.family == Family::binary && b.family == Family::binary && !is_postgres)
    return {sort_key(left, InvalidOid), sort_key(right, InvalidOid)};
  // Babelfish takes any number but zero for the bit 1.
  const auto as_bit = [](const Term& number) {
    return number.sql == "1" ? "true" : number.sql == "0" ? "false" : '(' + number.sql + " <> 0)";
  };
  if (a.family == Family::bit && b.is_integer()) return {left.sql, as_bit(right)};
  if (a.is_integer() && b.family == Family::bit) return {as_bit(left), right.sql};
  const bool are_alike = (a.is_number() && b.is_number()) || (a.has_date() && b.has_date()) ||
                         (a.family == b.family && a.family < Family::built_in);
  const bool are_postgres = is_postgres && a.family != Family::opaque && b.family != Family::opaque;
  if (!are_alike && !are_postgres) no_operator(NameStr(declared->oprname), {left, right});
  return {left.sql, right.sql};
}

Term Translator::arithmetic(const std::string& name, const Terms& operands, const Type& result) {
  const Type& first = operands.front().type;
  const Type& last = operands.back().type;
  const bool adds = name == "+" || name == "-";
  if (operands.size() == 1) {
    if (first.family == Family::bit && name == "~") return {fill("(NOT $1)", operands), result};
    if ((first.is_number() && adds) || (first.is_integer() && name == "~"))
      return {fill('(' + name + " $1)", operands), result};
    no_operator(name, operands);
  }
  if (first.is_string() && last.is_string() && (name == "+" || name == "||"))
    return {fill("($1 || $2)", operands), result};
  if (first.is_timestamp() && last.is_integer() && adds)
    return {fill("($1 " + name + " $2 * '1 day'::interval)", operands), result};
  // Beside a moment, a number counts days, and another moment counts the time since 1900.
  if (result.is_timestamp() && adds) {
    const std::string sum = fill("($1 " + name + " ($2 - '1900-01-01'::timestamp))",
                                 {convert(operands[0], result), convert(operands[1], result)});
    if (first.is_timestamp() && last.is_timestamp()) return {sum, result};
    // A number that is too large is no error beside NULL.
    return {"CASE WHEN " + operands[first.is_timestamp() ? 0 : 1].sql + " IS NOT NULL THEN " + sum + " END", result};
  }
  if (!first.is_number() || !last.is_number()) no_operator(name, operands);

  // Money has four decimals, and drops any others.
  if (result.family == Family::money && first.is_exact() && last.is_exact()) {
    if (name == "*") return {fill("trunc($1 * $2, 4)", operands), result};
    if (name == "/" && first.is_integer())  // This one is computed as a float, and then rounded.
      return convert({fill("($1::double precision / $2)", {operands[0], convert(operands[1], type_of(FLOAT8OID))}),
                      type_of(FLOAT8OID)},
                     result);
    if (name == "/") return {fill("(div($1 * 10000.0, $2) * 0.0001)", operands), result};
    if (adds || name == "%") return {fill("($1 " + name + " $2)", operands), result};
  } else if (result.is_integer() && first.is_integer() && last.is_integer()) {
    if (adds || core::contains({"*", "/", "%", "&", "|", "^"}, name))
      return {fill("($1 " + (name == "^" ? "#" : name) + " $2)", {convert(operands[0], result), operands[1]}), result};
  } else if (result.family != Family::money && !result.is_integer() &&
             (adds || core::contains({"*", "/", "%"}, name))) {
    return {fill("($1 " + name + " $2)", operands), result};
  }
  no_operator(name, operands);
}

// In a table's expressions Babelfish has already turned LIKE into ILIKE, and in a view it does so when it plans.
Term Translator::like(const OpExpr* operation, const std::string& name) {
  const Letters letters = letters_of(operation->inputcollid);
  if (letters == Letters::unknown) give_up("LIKE under this collation");
  const bool any_case = name.ends_with('*') || letters == Letters::any_case;
  const bool is_negated = name.starts_with('!');
  const Type result = type_of(BOOLOID);
  auto* pattern = static_cast<Node*>(lsecond(operation->args));
  Terms operands{term(static_cast<Node*>(linitial(operation->args))), {}, {"''"}};
  if (const auto* escape = AS(FuncExpr, pattern); escape != nullptr && escape->funcid == F_LIKE_ESCAPE_TEXT_TEXT) {
    pattern = static_cast<Node*>(linitial(escape->args));
    operands[2] = term(static_cast<Node*>(lsecond(escape->args)));
    // Babelfish never matches an escaped character that follows a percent sign, and SQL Server does.
    const auto text = constant_text(pattern);
    const auto character = constant_text(static_cast<Node*>(lsecond(escape->args)));
    if (!text || !character || text->find('%' + *character) != std::string::npos)
      give_up("ESCAPE in a pattern that is not constant, or directly after %,");
  } else if (IsA(pattern, Const) && letters == Letters::any_case && !IsA(linitial(operation->args), Const) &&
             constant_text(pattern).value_or("%").find_first_of("%_[\\") == std::string::npos && !levels_.empty() &&
             is_predicate(node_of(operation), node_of(levels_.back().query))) {
    // There it plans a pattern without wildcards as a comparison, in which trailing blanks count.
    return {"((" + operands[0].sql + collate(operation->inputcollid) + (is_negated ? ") <> " : ") = ") +
                term(pattern).sql + ')',
            result};
  }
  operands[1] = term(pattern);
  if (!operands[0].type.is_string()) no_operator("LIKE", {operands[0]});
  const std::string test =
      fill(any_case ? "tsql.like(tsql.lower($1), tsql.lower($2), tsql.lower($3))" : "tsql.like($1, $2, $3)", operands);
  return {is_negated ? "(NOT " + test + ')' : test, result};
}

Term Translator::operation(const OpExpr* operation) {
  const std::string name = built_in_operator(operation->opno);
  if (core::contains({"~~", "!~~", "~~*", "!~~*"}, name)) return like(operation, name);
  const Terms operands = terms(operation->args);
  const Type result = type_of(node_of(operation));
  if (is_comparison(name) && operands.size() == 2) {
    const auto [left, right] = comparable(operation->opno, operation->inputcollid, operands[0], operands[1]);
    return {'(' + left + ' ' + name + ' ' + right + ')', result};
  }
  const bool is_postgres = pg::cached<Form_pg_operator>(OPEROID, operation->opno)->oprnamespace == PG_CATALOG_NAMESPACE;
  const auto is_plain = [](const Term& value) {
    return !value.type.is_string() && value.type.family != Family::opaque;
  };
  if (!is_postgres || !std::ranges::all_of(operands, is_plain)) {
    const Term value = arithmetic(name, operands, result);
    return result.is_tinyint ? within_range(value) : value;
  }
  return {'(' + (operands.size() == 2 ? operands[0].sql + ' ' : "") + name + ' ' + operands.back().sql + ')', result};
}

Term Translator::membership(const ScalarArrayOpExpr* test) {
  const std::string name = built_in_operator(test->opno);
  auto* list = static_cast<Node*>(lsecond(test->args));
  const auto* converted = AS(ArrayCoerceExpr, list);
  const auto* array = AS(ArrayExpr, converted == nullptr ? list : node_of(converted->arg));
  if (array == nullptr || array->elements == NIL || name != (test->useOr ? "=" : "<>"))
    give_up("a comparison with an array");
  const Term value = term(static_cast<Node*>(linitial(test->args)));
  std::string left;
  core::Strings members;
  for (Term& member : terms(array->elements)) {
    if (converted != nullptr) member = with_placeholder(member, node_of(converted->elemexpr));
    std::tie(left, members.emplace_back()) = comparable(test->opno, test->inputcollid, value, member);
  }
  return {'(' + left + (test->useOr ? " IN (" : " NOT IN (") + core::join(members, ", ") + "))", type_of(BOOLOID)};
}

}  // namespace ddlrepl::translate
