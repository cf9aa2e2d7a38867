#include "rows/sameness.hpp"

#include "pg/columns.hpp"
#include "pg/compat.hpp"
#include "pg/nodes.hpp"

extern "C" {
#include "parser/parse_coerce.h"
#include "pgtime.h"
}

namespace ddlrepl::rows {
namespace {

// The functions of this namespace are plain server code, for use inside a guard.

// The built-in functions of text and of containers that neither order, fold case, nor count bytes.
constexpr std::string_view kSafeOnText[] = {"textcat",
                                            "texteq",
                                            "textne",
                                            "bpchareq",
                                            "bpcharne",
                                            "textlike",
                                            "textnlike",
                                            "starts_with",
                                            "text",
                                            "varchar",
                                            "bpchar",
                                            "btrim",
                                            "ltrim",
                                            "rtrim",
                                            "lpad",
                                            "rpad",
                                            "left",
                                            "right",
                                            "substr",
                                            "overlay",
                                            "length",
                                            "char_length",
                                            "character_length",
                                            "strpos",
                                            "position",
                                            "replace",
                                            "translate",
                                            "repeat",
                                            "reverse",
                                            "split_part",
                                            "encode",
                                            "string_to_array",
                                            "array_append",
                                            "array_prepend",
                                            "array_cat",
                                            "array_length",
                                            "cardinality",
                                            "timezone",
                                            "date_part",
                                            "date_trunc",
                                            "extract",
                                            "json_object_field",
                                            "json_object_field_text",
                                            "json_array_element",
                                            "json_array_element_text",
                                            "json_extract_path",
                                            "json_extract_path_text",
                                            "jsonb_object_field",
                                            "jsonb_object_field_text",
                                            "jsonb_array_element",
                                            "jsonb_array_element_text",
                                            "jsonb_extract_path",
                                            "jsonb_extract_path_text",
                                            "jsonb_concat",
                                            "jsonb_set",
                                            "jsonb_typeof",
                                            "bool",
                                            "int2",
                                            "int4",
                                            "int8",
                                            "numeric",
                                            "float4",
                                            "float8"};

// These give what the C library gives, which may differ in the last digit. For numeric, versions differ.
constexpr std::string_view kInexact[] = {"exp",  "ln",    "log",  "log10", "pow",  "power", "dpow",  "dexp",
                                         "cbrt", "dcbrt", "sin",  "cos",   "tan",  "cot",   "asin",  "acos",
                                         "atan", "atan2", "sinh", "cosh",  "tanh", "asinh", "acosh", "atanh"};

template <class Names>
bool is_among(const Names& names, std::string_view name) {
  return std::ranges::find(names, name) != std::end(names);
}

// A type whose text names an object by what is in this node's catalogs, or a type that may hold one.
bool depends_on_catalogs(Oid type) {
  type = getBaseType(type);
  if (OidIsValid(get_element_type(type))) return depends_on_catalogs(get_element_type(type));
  return type_is_rowtype(type) || pg::names_an_object(type);
}

// Whether a function that is declared to take this type may be given text.
bool may_hold_text(Oid type) {
  if (OidIsValid(get_element_type(type))) return may_hold_text(get_element_type(type));
  if (get_typtype(type) == TYPTYPE_PSEUDO) return type != ANYENUMOID;
  return TypeCategory(type) == TYPCATEGORY_STRING || type == JSONOID || type == JSONBOID || type == XMLOID ||
         type == TSVECTOROID || type == TSQUERYOID || type == CHAROID;
}

Node* argument_of_cast(Node* node) {
  if (const auto* conversion = AS(CoerceViaIO, node)) return reinterpret_cast<Node*>(conversion->arg);
  const auto* call = AS(FuncExpr, node);
  const bool is_cast = call != nullptr && call->args != NIL &&
                       (call->funcformat == COERCE_EXPLICIT_CAST || call->funcformat == COERCE_IMPLICIT_CAST);
  return is_cast ? static_cast<Node*>(linitial(call->args)) : nullptr;
}

bool differs_by_function(Oid function, void*) {
  return func_volatile(function) != PROVOLATILE_IMMUTABLE || isAnyTempNamespace(get_func_namespace(function));
}

// The server's own stable casts do not count: they depend on settings and the clock, and replay has the same ones.
bool differs(Node* node, void* context) {
  if (node == nullptr) return false;
  if (IsA(node, SQLValueFunction) || IsA(node, NextValueExpr)) return true;
  if (IsA(node, Var)) return castNode(Var, node)->varattno < 0;
  if (IsA(node, Const)) return false;
  if (const auto* relabel = AS(RelabelType, node))
    if (depends_on_catalogs(exprType(node)) != depends_on_catalogs(exprType(reinterpret_cast<Node*>(relabel->arg))))
      return true;
  Node* cast_from = argument_of_cast(node);
  const bool is_safe_cast = cast_from != nullptr &&
                            (IsA(node, CoerceViaIO) || castNode(FuncExpr, node)->funcid < FirstNormalObjectId) &&
                            !depends_on_catalogs(exprType(cast_from)) && !depends_on_catalogs(exprType(node));
  if (!is_safe_cast && check_functions_in_node(node, differs_by_function, nullptr)) return true;
  return pg::compat::walk(node, differs, context);
}

bool is_doubtful_function(Oid function, void*) {
  if (function >= FirstNormalObjectId) return true;
  const std::string_view name = get_func_name(function);
  if (name == "chr" || name.find("hash") != std::string_view::npos) return true;
  Oid* arguments = nullptr;
  int count = 0;
  get_func_signature(function, &arguments, &count);
  if (is_among(kInexact, name) || name == "numeric_power") return true;
  if (std::none_of(arguments, arguments + count, may_hold_text)) return false;
  // The forms of substring that take a position are safe, and those that take a regular expression are not.
  const bool is_safe = name == "substring" ? arguments[1] == INT4OID : is_among(kSafeOnText, name);
  return !is_safe || GetDatabaseEncoding() == PG_SQL_ASCII;
}

bool is_doubtful_cast(Node* cast, Node* argument) {
  const Oid from = getBaseType(exprType(argument));
  if (depends_on_catalogs(from) != depends_on_catalogs(exprType(cast))) return true;
  if (IsA(cast, CoerceViaIO)) return getBaseType(exprType(cast)) == BYTEAOID && may_hold_text(from);
  // An extension's cast, such as the one that enforces a length, is written in C.
  const Oid function = castNode(FuncExpr, cast)->funcid;
  HeapTuple row = SearchSysCacheCopy1(PROCOID, ObjectIdGetDatum(function));
  const Oid language = reinterpret_cast<Form_pg_proc>(GETSTRUCT(row))->prolang;
  return function >= FirstNormalObjectId && language != ClanguageId && language != INTERNALlanguageId;
}

// Each host has its own edition of the other zones' rules, and its own idea of "localtime".
bool is_fixed_offset(pg_tz* zone) {
  long offset = 0;
  return zone != nullptr && pg_get_timezone_offset(zone, &offset) &&
         strcmp(pg_get_timezone_name(zone), "localtime") != 0;
}

bool has_time_zone(Oid type) {
  type = getBaseType(type);
  if (OidIsValid(get_element_type(type))) return has_time_zone(get_element_type(type));
  return type == TIMESTAMPTZOID || type == TIMETZOID || type == TSTZRANGEOID || type == TSTZMULTIRANGEOID;
}

Node* zone_in(Node* node) {
  const auto* call = AS(FuncExpr, node);
  if (call == nullptr) return nullptr;
  const std::string_view name = get_func_name(call->funcid);
  Node* zone = name == "timezone" && list_length(call->args) == 2     ? static_cast<Node*>(linitial(call->args))
               : name == "date_trunc" && list_length(call->args) == 3 ? static_cast<Node*>(llast(call->args))
                                                                      : nullptr;
  return zone != nullptr && exprType(zone) == TEXTOID ? zone : nullptr;
}

// The text of a constant or of a converted value may name any zone.
bool uses_rules_of_zone(Node* node) {
  if (const auto* constant = AS(Const, node)) return !constant->constisnull && has_time_zone(constant->consttype);
  if (Node* argument = argument_of_cast(node)) {
    const Oid from = getBaseType(exprType(argument));
    const Oid to = getBaseType(exprType(node));
    if (IsA(node, CoerceViaIO) && has_time_zone(to)) return true;
    return from != to && (has_time_zone(from) || has_time_zone(to)) && !is_fixed_offset(session_timezone);
  }
  Node* zone = zone_in(node);
  if (zone == nullptr) return false;
  const auto* constant = AS(Const, zone);
  return constant == nullptr ||
         (!constant->constisnull && !is_fixed_offset(pg_tzset(TextDatumGetCString(constant->constvalue))));
}

bool is_doubtful(Node* node, void* context) {
  if (node == nullptr) return false;
  if (uses_rules_of_zone(node)) return true;
  if (Node* argument = argument_of_cast(node)) {
    if (is_doubtful_cast(node, argument)) return true;
  } else if (!IsA(node, List)) {
    const Oid collation = exprInputCollation(node);
    if (OidIsValid(collation) && (IsA(node, MinMaxExpr) || !get_collation_isdeterministic(collation))) return true;
    if (check_functions_in_node(node, is_doubtful_function, nullptr)) return true;
  }
  return pg::compat::walk(node, is_doubtful, context);
}

}  // namespace

Sameness sameness_of(Node* expression) {
  if (PG(differs(expression, nullptr))) return Sameness::different;
  return PG(is_doubtful(expression, nullptr)) ? Sameness::doubtful : Sameness::same;
}

Node* zone_argument_of(Node* node) { return PG(zone_in(node)); }

}  // namespace ddlrepl::rows
