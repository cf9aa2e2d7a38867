// CAST, TRY_CAST, and the conversions that Babelfish adds by itself, as they stand in an expression.

#include "babelfish/engine.hpp"
#include "babelfish/translate/translator.hpp"
#include "pg/relations.hpp"
#include "pg/session.hpp"
#include "pg/sql.hpp"

extern "C" {
#include "common/hashfn.h"
#include "executor/executor.h"
#include "parser/parse_coerce.h"
}

namespace ddlrepl::translate {
namespace {

// CONVERT to a string or a time, and TRY_CAST, become calls of functions whose names begin so.
constexpr std::string_view kConvertPrefix = "babelfish_conv_helper_to_";
constexpr std::string_view kTryCastPrefix = "babelfish_try_cast_";

bool is_named(const FuncExpr* call, std::string_view prefix) {
  return call != nullptr && pg::str(PG(get_func_name(call->funcid))).starts_with(prefix);
}

// What a conversion takes.
std::vector<Node*> inputs_of(const Node* node) {
  if (const auto* cast = AS(RelabelType, node)) return {node_of(cast->arg)};
  if (const auto* cast = AS(CoerceViaIO, node)) return {node_of(cast->arg)};
  if (const auto* cast = AS(CoerceToDomain, node)) return {node_of(cast->arg)};
  const auto* call = AS(FuncExpr, node);
  const bool converts =
      call != nullptr && (call->funcformat == COERCE_EXPLICIT_CAST || call->funcformat == COERCE_IMPLICIT_CAST ||
                          is_named(call, kConvertPrefix) || is_named(call, kTryCastPrefix));
  if (converts) built_in_function(call->funcid);
  return converts ? pg::items<Node>(call->args) : std::vector<Node*>();
}

bool converts_constant(const Node* node) {
  if (IsA(node, Const)) return true;
  const std::vector<Node*> inputs = inputs_of(node);
  // Babelfish's procedural functions may begin a transaction for the session, which an error would leave open.
  if (const auto* call = AS(FuncExpr, node)) {
    const Oid language = pg::cached<Form_pg_proc>(PROCOID, call->funcid)->prolang;
    if (language != INTERNALlanguageId && language != ClanguageId) return false;
  }
  // This cast keeps fewer digits in the dialect in which ddlrepl would have it done.
  if (!inputs.empty() && type_of(node).family == Family::numeric && type_of(inputs.front()).family == Family::real)
    return false;
  // The checks of a user's domain are not ddlrepl's to run.
  return !inputs.empty() && std::ranges::all_of(inputs, converts_constant) &&
         !(IsA(node, CoerceToDomain) && OidIsValid(type_of(node).alias));
}

// Has Babelfish itself convert a constant. A value that it rejects would fail whenever it is used.
const Const* evaluate(Node* node) {
  if (const auto* value = AS(Const, node)) return value;
  MemoryContext memory = CurrentMemoryContext;
  const Const* result = nullptr;
  // Babelfish counts the functions that are running, and an error leaves its count too high. It would then fail to
  // commit the session's statement, so these calls are not counted.
  babelfish::engine::CountCall* counter = babelfish::engine::count_call_hook;
  std::optional<pg::Swap<babelfish::engine::CountCall>> uncounted;
  if (counter != nullptr && *counter != nullptr) uncounted.emplace(*counter, [](int, int) {});
  try {
    pg::in_subtransaction([&] {
      const pg::FreshSnapshot snapshot;
      result = pg::guarded([&] {
        MemoryContext before = MemoryContextSwitchTo(memory);
        Expr* planned = expression_planner(reinterpret_cast<Expr*>(node));
        Expr* value = evaluate_expr(planned, exprType(node), exprTypmod(node), exprCollation(node));
        MemoryContextSwitchTo(before);
        return reinterpret_cast<const Const*>(value);
      });
    });
  } catch (const pg::Error& error) {
    if (ERRCODE_TO_CATEGORY(error.data().sqlerrcode) == ERRCODE_OPERATOR_INTERVENTION) throw;
    throw Untranslatable(std::string("a constant cannot be converted: ") + error.what());
  }
  return result;
}

// Whether the expression gives a value of another type as text, and so has only the characters of ASCII.
bool is_printed_value(const Node* node) {
  const Type type = type_of(node);
  if (!type.is_string()) return type.family != Family::binary;
  const std::vector<Node*> inputs = inputs_of(node);
  return !inputs.empty() && is_printed_value(inputs.at(is_named(AS(FuncExpr, node), kConvertPrefix) ? 1 : 0));
}

// Whether a cast can give a value that its T-SQL type does not have, and that the subscriber's does.
bool may_leave_range(const Type& from, const Type& to) {
  if (from.name() == to.name() || to.family == Family::binary) return false;
  if (to.name() == "money") return from.family == Family::bigint || from.family == Family::numeric || from.is_string();
  if (to.family == Family::datetime2) return from.is_string();
  return to.family != Family::datetime || from.family != Family::smalldatetime;
}

}  // namespace

std::optional<std::string> constant_text(Node* node) {
  if (!converts_constant(node)) return std::nullopt;
  const Const* value = evaluate(node);
  return value->constisnull ? std::nullopt : std::optional(pg::text_of(value->constvalue, value->consttype));
}

bool Translator::is_conversion(const Node* node) { return !inputs_of(node).empty(); }

std::optional<Term> Translator::fold(Node* node) {
  if (!converts_constant(node)) return std::nullopt;
  const Const* value = evaluate(node);
  return constant(value->constvalue, value->constisnull, type_of(node));
}

// For a cast that one of Babelfish's procedural functions makes when it runs. They speak PostgreSQL's dialect, as
// ddlrepl does here, so the server's parser says what the cast consists of.
Term Translator::cast_as_babelfish(const Term& value, Oid from, Oid to, int32 modifier) {
  // In that dialect, a real keeps only 6 digits.
  if (value.type.family == Family::real && type_of(to).family == Family::numeric)
    return cast_as_babelfish({value.sql + "::numeric", type_of(NUMERICOID)}, NUMERICOID, to, modifier);
  // The parser would give a national type the length of a plain one, which knows a code page.
  if (const Type type = type_of(to, modifier); type.is_national && modifier >= VARHDRSZ) {
    const Terms arguments{cast_as_babelfish(value, from, to, -1), {std::to_string(modifier - VARHDRSZ)}};
    return {fill(type.family == Family::character ? "rpad($1, $2)" : "left($1, $2)", arguments), type};
  }
  Node* tree = pg::guarded([&] {
    CaseTestExpr* operand = makeNode(CaseTestExpr);
    operand->typeId = from;
    operand->typeMod = -1;
    operand->collation = get_typcollation(from);
    return coerce_to_target_type(nullptr, node_of(operand), from, to, modifier, COERCION_EXPLICIT, COERCE_EXPLICIT_CAST,
                                 -1);
  });
  if (tree == nullptr) give_up("the conversion of " + value.type.name() + " to " + type_of(to).name());
  return with_placeholder({value.sql, value.type}, tree);
}

// SQL cannot catch an error, so each conversion that is tried gets a function, which is named for its text.
Term Translator::attempt(const Term& value, const std::function<Term(const Term&)>& conversion) {
  const Term result = conversion({"value", value.type});
  const std::string definition =
      "(value " + value.type.unbounded_sql() + ") RETURNS " + result.type.unbounded_sql() +
      " LANGUAGE plpgsql IMMUTABLE STRICT SET search_path = pg_catalog, pg_temp AS " +
      pg::literal("BEGIN RETURN " + result.sql + "; EXCEPTION WHEN data_exception THEN RETURN NULL; END");
  const uint64 hash = hash_bytes_extended(reinterpret_cast<const unsigned char*>(definition.data()),
                                          static_cast<int>(definition.size()), 0);
  return {support_.define("try_cast_" + std::to_string(hash), definition) + '(' + value.sql + ')', result.type};
}

// The call's arguments are (value), (value, modifier) or (value, a null of the wanted type, modifier).
Term Translator::try_cast(const FuncExpr* call) {
  const std::vector<Node*> arguments = pg::items<Node>(call->args);
  const int32 modifier = arguments.size() > 1 ? std::stoi(constant_text(arguments.back()).value_or("-1")) : -1;
  const Oid type = PG(exprType(arguments.front()));
  const Type to = type_of(node_of(call));
  // The functions for the three integer types go by the exact type of the value, and not by what it is a domain of.
  const bool wants_integer = arguments.size() == 1;
  const auto conversion = [&](const Term& value) {
    if (wants_integer && (type == NUMERICOID || type == FLOAT4OID || type == FLOAT8OID))
      return convert(value, to, Rounding::toward_zero);
    if (wants_integer && value.type.family == Family::money && !OidIsValid(value.type.alias) && type != value.type.base)
      return convert(value, to, Rounding::as_postgres);
    const bool is_text = type == UNKNOWNOID || (wants_integer && value.type.is_string());
    return cast_as_babelfish(value, is_text ? TEXTOID : type, call->funcresulttype, modifier);
  };
  return {attempt(term(arguments.front()), conversion).sql, to};
}

// The call of a cast's function may also impose a length or a scale.
Term Translator::with_modifier(const Term& value, const FuncExpr* call) {
  const Type& to = value.type;
  const std::vector<Node*> inputs = pg::items<Node>(call->args);
  if (inputs.size() == 1 || to.modifier < 0) return value;
  if (to.family == Family::datetime2 && to.base != TIMESTAMPOID && to.modifier < MAX_TIMESTAMP_PRECISION)
    return {fill("tsql.rounded_datetime($1, $2)::", {value, {std::to_string(to.modifier)}}) + to.sql(), to};
  if (to.family == Family::datetimeoffset && to.modifier < MAX_TIMESTAMP_PRECISION)
    return {fill("(tsql.rounded_moment($1 AT TIME ZONE 'UTC', $2) AT TIME ZONE 'UTC')::",
                 {value, {std::to_string(to.modifier)}}) +
                to.sql(),
            to};
  if (!to.is_string()) return {value.sql + "::" + to.sql(), to};
  // Unless the cast was asked for, a string that is too long is an error, which the subscriber's column raises too.
  if (inputs.size() > 2 && constant_text(inputs[2]) == "f") return {value.sql, to};
  const bool pads = to.family == Family::character;
  const bool recodes = to.base >= FirstNormalObjectId && !to.is_national && !is_printed_value(inputs.front()) &&
                       has_western_code_page(call->funccollid);
  const char* pattern =
      recodes ? (pads ? "tsql.to_char($1, $2)" : "tsql.to_varchar($1, $2)") : (pads ? "rpad($1, $2)" : "left($1, $2)");
  return {fill(pattern, {value, {std::to_string(to.modifier - VARHDRSZ)}}), to};
}

Term Translator::cast(Node* node) {
  if (std::optional<Term> folded = fold(node)) return *folded;
  const auto* call = AS(FuncExpr, node);
  if (is_named(call, kConvertPrefix)) return styled_conversion(call);
  if (is_named(call, kTryCastPrefix)) return try_cast(call);

  const Type to = type_of(node);
  Term value = term(inputs_of(node).front());
  const Type from = value.type;
  if (call != nullptr && (from.family == Family::binary || to.family == Family::binary))
    return binary_cast(value, call);
  if (IsA(node, CoerceViaIO) && !from.is_string() && !to.is_string() && from.family != to.family)
    value = to_text(value);
  // Only T-SQL's own functions take a blank string for zero.
  if (IsA(node, CoerceViaIO) && from.is_string() && !to.is_string()) value.type = type_of(TEXTOID);

  // Babelfish has functions that round and others that truncate, and their names tell which.
  const std::string name = call == nullptr ? "" : built_in_function(call->funcid);
  const bool is_postgres = call != nullptr && PG(get_func_namespace(call->funcid)) == PG_CATALOG_NAMESPACE;
  const Rounding rounding = name.find("trunc") != std::string::npos || name.starts_with("fixeddecimalint")
                                ? Rounding::toward_zero
                            : is_postgres || name.starts_with("_round") ? Rounding::as_postgres
                                                                        : Rounding::unknown;
  // PostgreSQL's own cast from char strips the padding, and Babelfish's does not.
  if (is_postgres && from.family == Family::character && to.family == Family::varchar)
    value = {"rtrim(" + value.sql + ')', to};
  Term result = convert(value, to, rounding);
  if (may_leave_range(from, to)) result = within_range(result);
  return call == nullptr ? result : with_modifier(result, call);
}

}  // namespace ddlrepl::translate
