// CAST, CONVERT, and the conversions that Babelfish adds by itself.

#include "babelfish/engine.hpp"
#include "babelfish/translate/translator.hpp"
#include "pg/relations.hpp"
#include "pg/session.hpp"
#include "pg/sql.hpp"

extern "C" {
#include "executor/executor.h"
}

namespace ddlrepl::translate {
namespace {

// CONVERT to a string or a time becomes a call of one of these: ([type,] value, is TRY_CONVERT [, style]).
constexpr std::string_view kConvertPrefix = "babelfish_conv_helper_to_";

// The styles of CONVERT that give a date as digits, in the notation of to_char.
const std::map<std::string, const char*> kDateStyles{
    {"23", "YYYY-MM-DD"},  {"101", "MM/DD/YYYY"}, {"102", "YYYY.MM.DD"}, {"103", "DD/MM/YYYY"}, {"104", "DD.MM.YYYY"},
    {"105", "DD-MM-YYYY"}, {"110", "MM-DD-YYYY"}, {"111", "YYYY/MM/DD"}, {"112", "YYYYMMDD"},
};
const std::map<std::string, const char*> kTimeStyles{{"108", "HH24:MI:SS"}, {"120", "YYYY-MM-DD HH24:MI:SS"}};

bool is_convert(const FuncExpr* call) { return pg::str(PG(get_func_name(call->funcid))).starts_with(kConvertPrefix); }

// What a conversion takes.
std::vector<Node*> inputs_of(const Node* node) {
  if (const auto* cast = AS(RelabelType, node)) return {node_of(cast->arg)};
  if (const auto* cast = AS(CoerceViaIO, node)) return {node_of(cast->arg)};
  if (const auto* cast = AS(CoerceToDomain, node)) return {node_of(cast->arg)};
  const auto* call = AS(FuncExpr, node);
  const bool converts = call != nullptr && (call->funcformat == COERCE_EXPLICIT_CAST ||
                                            call->funcformat == COERCE_IMPLICIT_CAST || is_convert(call));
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

// Whether the text is a date, perhaps with a time, that reads the same in every style.
bool is_iso_date(std::string text) {
  std::ranges::replace_if(
      text, [](unsigned char c) { return std::isdigit(c) != 0; }, '9');
  std::ranges::replace(text, 'T', ' ');
  return core::contains(
      {"99999999", "9999-99-99", "9999-99-99 99:99", "9999-99-99 99:99:99", "9999-99-99 99:99:99.999"}, text);
}

Node* read_as(const std::string& text, const Type& type) {
  return pg::guarded([&] {
    CoerceViaIO* cast = makeNode(CoerceViaIO);
    cast->arg = reinterpret_cast<Expr*>(
        makeConst(TEXTOID, -1, InvalidOid, -1, CStringGetTextDatum(text.c_str()), false, false));
    cast->resulttype = type.base;
    return node_of(cast);
  });
}

[[noreturn]] void no_conversion(const Type& from, const Type& to) {
  give_up("the conversion of " + from.name() + " to " + to.name());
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

Term Translator::to_number(const Term& value, const Type& to, Rounding rounding) {
  const Type& from = value.type;
  std::string sql = value.sql;
  if (from.family == Family::bit) {
    sql += "::integer";
  } else if (from.is_string() && to.is_integer()) {
    sql = fill("tsql.to_integer($1)", {value});
  } else if (!from.is_number() && !(from.is_string() && to.family == Family::numeric)) {
    no_conversion(from, to);
  } else if (to.is_integer() && !from.is_integer()) {
    if (rounding == Rounding::unknown) no_conversion(from, to);
    if (rounding == Rounding::toward_zero)
      sql = "trunc(" + sql + ')';
    else if (from.family == Family::money)
      sql += "::double precision";  // Babelfish rounds money to even, by way of float.
  } else if (to.family == Family::money && !from.is_exact()) {
    sql = "(round(" + sql + "::double precision * 10000)::bigint * 0.0001)";
  }
  return {sql + "::" + to.unbounded_sql(), to};
}

Term Translator::to_text(const Term& value) {
  const Type& from = value.type;
  const Type text = type_of(TEXTOID);
  if (from.is_string()) return {value.sql, text};
  if (from.is_exact()) return {value.sql + "::text", text};
  if (from.family == Family::bit && from.base != BOOLOID) return {value.sql + "::integer::text", text};
  if (from.family == Family::uuid)
    return {fill(from.base == UUIDOID ? "$1::text" : "tsql.upper($1::text)", {value}), text};
  if (from.family == Family::date) return {fill("tsql.format_date($1, 'YYYY-MM-DD')", {value}), text};
  no_conversion(from, text);
}

Term Translator::to_time(const Term& value, const Type& to) {
  const Type& from = value.type;
  if (from.is_integer() && to.family == Family::datetime)
    return {"('1900-01-01'::timestamp + " + value.sql + " * '1 day'::interval)", to};
  if (!from.has_date() || (from.family == Family::date && to.family == Family::time)) no_conversion(from, to);
  if (to.family == Family::datetimeoffset) return {"(" + value.sql + "::timestamp AT TIME ZONE 'UTC')", to};
  if (to.family == Family::smalldatetime)
    return {"date_trunc('minute', " + value.sql + " + '30.001 seconds'::interval)", to};
  return {from.is_timestamp() && to.is_timestamp() ? value.sql : value.sql + "::" + to.unbounded_sql(), to};
}

Term Translator::convert(const Term& value, const Type& to, Rounding rounding) {
  const Type& from = value.type;
  const bool has_one_type = from.family < Family::built_in || from.base == to.base;
  if ((from.family == to.family && has_one_type) || (from.is_string() && to.is_string())) {
    // A padded column is not the same thing once it has the type of a string that is not.
    return {value.sql, to, from.family == to.family ? value.column : ""};
  }
  if (to.is_number()) return to_number(value, to, rounding);
  if (to.is_string()) return {to_text(value).sql, to};
  if (to.family >= Family::date && to.family <= Family::datetimeoffset && from.family != Family::built_in)
    return to_time(value, to);
  if (to.family == Family::bit && from.is_number()) return {'(' + value.sql + " <> 0)", to};
  if (to.family == Family::uuid && from.is_string()) return {"left(" + value.sql + ", 36)::uuid", to};
  // These are PostgreSQL's own casts, as between the two types of timestamp.
  if (rounding == Rounding::as_postgres && from.base < FirstNormalObjectId && to.base < FirstNormalObjectId &&
      from.family != Family::opaque && to.family != Family::opaque)
    return {value.sql + "::" + to.unbounded_sql(), to};
  no_conversion(from, to);
}

Term Translator::styled_conversion(const FuncExpr* call) {
  const Type to = type_of(node_of(call));
  std::vector<Node*> arguments = pg::items<Node>(call->args);
  if (to.is_string()) arguments.erase(arguments.begin());
  // A date gets to these functions as text.
  const auto* printed = AS(CoerceViaIO, arguments.at(0));
  if (printed != nullptr && to.has_date() && arguments.size() == 2 &&
      type_of(node_of(printed->arg)).family == Family::date)
    arguments[0] = node_of(printed->arg);
  if (const std::string text = to.has_date() && arguments.size() == 2 ? constant_text(arguments[0]).value_or("") : "";
      is_iso_date(text))
    arguments[0] = read_as(text, to);
  const Term value = term(arguments.at(0));
  if (constant_text(arguments.at(1)) != "f") give_up("TRY_CONVERT");
  if (!to.is_string() || value.type.is_string()) return convert(value, to);
  const bool has_style = arguments.size() > 2;
  if (!has_style && value.type.family != Family::money && !value.type.has_date()) return convert(value, to);
  const std::string style = has_style ? constant_text(arguments[2]).value_or("") : "";
  const bool is_datetime = value.type.family == Family::datetime;
  const char* format = kDateStyles.contains(style) && (is_datetime || value.type.family == Family::date)
                           ? kDateStyles.at(style)
                       : kTimeStyles.contains(style) && is_datetime ? kTimeStyles.at(style)
                                                                    : nullptr;
  if (format == nullptr) give_up("CONVERT of " + value.type.name() + " to a string in this style");
  return {fill("tsql.format_date($1, $2)", {value, {pg::literal(format)}}), to};
}

Term Translator::cast(Node* node) {
  if (std::optional<Term> folded = fold(node)) return *folded;
  const auto* call = AS(FuncExpr, node);
  if (call != nullptr && is_convert(call)) return styled_conversion(call);

  // Babelfish has functions that round and others that truncate, and their names tell which.
  const std::string name = call == nullptr ? "" : built_in_function(call->funcid);
  const bool is_postgres = call != nullptr && PG(get_func_namespace(call->funcid)) == PG_CATALOG_NAMESPACE;
  const Rounding rounding = name.find("trunc") != std::string::npos     ? Rounding::toward_zero
                            : is_postgres || name.starts_with("_round") ? Rounding::as_postgres
                                                                        : Rounding::unknown;
  const std::vector<Node*> inputs = inputs_of(node);
  const Type to = type_of(node);
  Term value = term(inputs.front());
  // PostgreSQL's own cast from char strips the padding, and Babelfish's does not.
  if (is_postgres && value.type.family == Family::character && to.family == Family::varchar)
    value = {"rtrim(" + value.sql + ')', to};
  Term result = convert(value, to, rounding);
  if (inputs.size() == 1 || to.modifier < 0) return result;

  // The function also imposes a length or a scale. Unless the cast was asked for, a string that is too long is an
  // error, which the subscriber's column raises too.
  const std::string length = std::to_string(to.modifier - VARHDRSZ);
  if (to.family == Family::binary) give_up("a change of a binary value's length");
  if (!to.is_string()) return {result.sql + "::" + to.sql(), to};
  if (inputs.size() > 2 && constant_text(inputs[2]) == "f") return {result.sql, to};
  return {(to.family == Family::character ? "rpad(" : "left(") + result.sql + ", " + length + ')', to};
}

}  // namespace ddlrepl::translate
