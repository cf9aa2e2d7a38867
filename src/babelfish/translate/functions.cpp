// The built-in functions, but for those on dates and the aggregates.

#include "pg/relations.hpp"
#include "pg/sql.hpp"
#include "babelfish/translate/translator.hpp"

namespace ddlrepl::translate {
namespace {

struct Form {
  std::string_view name;
  // A letter for each argument: String, Binary, Integer, Wide number (bigint or money), Exact number, any Number, or
  // anything with a Date.
  std::string_view arguments;
  const char* sql;
  const char* sql_in_any_case = nullptr;  // It is set if the result depends on how the collation takes letters.
};

// The first form that fits is taken. Each is compared with Babelfish itself in test_translate_expressions.py.
constexpr Form kForms[] = {
    {"len", "S", "length(rtrim($1))"},
    {"length", "S", "length($1)"},
    {"datalength", "S", "octet_length($1)"},
    {"datalength", "B", "octet_length($1)"},
    {"upper", "S", "tsql.upper($1)", "tsql.upper($1)"},
    {"lower", "S", "tsql.lower($1)", "tsql.lower($1)"},
    {"ltrim", "S", "ltrim($1)"},
    {"rtrim", "S", "rtrim($1)"},
    {"trim", "S", "btrim($1)"},
    {"btrim", "S", "btrim($1)"},
    {"trim", "SS", "btrim($2, $1)"},
    {"left", "SI", "left($1, $2)"},
    {"right", "SI", "right($1, $2)"},
    {"substring", "SII", "substr($1, $2, $3)"},
    {"substring", "BII", "substr($1, $2, $3)"},
    {"charindex", "SS", "tsql.charindex($1, $2, 1)", "tsql.charindex(tsql.lower($1), tsql.lower($2), 1)"},
    {"charindex", "SSI", "tsql.charindex($1, $2, $3)", "tsql.charindex(tsql.lower($1), tsql.lower($2), $3)"},
    {"patindex", "SS", "tsql.patindex($1, $2)", "tsql.patindex(tsql.lower($1), tsql.lower($2))"},
    {"replace", "SSS", "tsql.replace($1, $2, $3, false)", "tsql.replace($1, $2, $3, true)"},
    {"replicate", "SI", "CASE WHEN $2 >= 0 THEN repeat($1, $2) END"},
    {"space", "I", "CASE WHEN $1 >= 0 THEN repeat(' ', least($1, 8000)) END"},
    {"reverse", "S", "reverse($1)"},
    {"stuff", "SIIS", "tsql.stuff($1, $2, $3, $4)"},
    {"ascii", "S", "ascii($1)"},
    {"unicode", "S", "ascii($1)"},
    {"chr", "I", "chr($1)"},
    {"nchar", "I", "CASE WHEN $1 BETWEEN 1 AND 1114111 THEN chr($1) END"},
    {"translate", "SSS", "CASE WHEN length($2) = length($3) THEN translate($1, $2, $3) END"},
    {"len", "B", "octet_length($1)"},
    {"isjson", "S", "tsql.isjson($1)"},
    {"json_value", "SS", "tsql.json_at($1, $2, true)"},
    {"json_query", "S", "tsql.json_at($1, chr(36), false)"},
    {"json_query", "SS", "tsql.json_at($1, coalesce($2, chr(36)), false)"},

    {"abs", "N", "abs($1)"},
    {"sign", "W", "coalesce(sign($1::numeric), 0)"},
    {"sign", "E", "sign($1::numeric)"},
    {"sign", "N", "sign($1)"},
    {"round", "EI", "round($1::numeric, $2)"},
    {"round", "EII", "CASE WHEN $3 <> 0 THEN trunc($1::numeric, $2) ELSE round($1::numeric, $2) END"},
    {"floor", "I", "$1"},
    {"floor", "N", "floor($1)"},
    {"ceiling", "I", "$1"},
    {"ceiling", "N", "ceiling($1)"},
    {"power", "IE", "trunc(power($1::numeric, $2))"},
    {"power", "NN", "power($1, $2)"},
    {"square", "N", "power($1, 2)"},
    {"sqrt", "N", "sqrt($1)"},
    {"exp", "N", "exp($1)"},
    {"bbf_log", "N", "ln($1::numeric)"},
    {"bbf_log10", "N", "log(10, $1::numeric)"},
    {"pi", "", "pi()"},
    {"sin", "N", "sin($1)"},
    {"cos", "N", "cos($1)"},
    {"tan", "N", "tan($1)"},
    {"asin", "N", "asin($1)"},
    {"acos", "N", "acos($1)"},
    {"atan", "N", "atan($1)"},

    {"year", "D", "extract(year FROM $1)"},
    {"month", "D", "extract(month FROM $1)"},
    {"day", "D", "extract(day FROM $1)"},
    {"datefromparts", "III", "make_date($1, $2, $3)"},
    {"eomonth", "D", "(date_trunc('month', $1::timestamp) + '1 month - 1 day'::interval)::date"},
    {"eomonth", "DI",
     "(date_trunc('month', $1::timestamp) + make_interval(months => coalesce($2, 0) + 1, days => -1))::date"},

    {"getdate", "", "date_trunc('milliseconds', statement_timestamp()::timestamp)"},
    {"getutcdate", "", "date_trunc('milliseconds', statement_timestamp() AT TIME ZONE 'UTC')"},
    {"sysdatetime", "", "statement_timestamp()::timestamp"},
    {"sysutcdatetime", "", "(statement_timestamp() AT TIME ZONE 'UTC')"},
    {"sysdatetimeoffset", "", "statement_timestamp()"},
    {"now", "", "now()"},
    {"rand", "", "random()"},
    {"random", "", "random()"},
    {"newid", "", "gen_random_uuid()"},
    {"newsequentialid", "", "gen_random_uuid()"},
    {"gen_random_uuid", "", "gen_random_uuid()"},
    {"suser_sname", "", "SESSION_USER::text"},
    {"suser_name", "", "SESSION_USER::text"},
    {"system_user", "", "SESSION_USER::text"},
    {"user_name", "", "tsql.user_name()"},
    {"user_name_sysname", "", "tsql.user_name()"},
};

bool fits(char letter, const Term& argument) {
  const Type& type = argument.type;
  switch (letter) {
    case 'S':
      return type.is_string();
    case 'B':
      return type.family == Family::binary;
    case 'I':
      return type.is_integer();
    case 'W':
      return type.family == Family::money || type.family == Family::bigint;
    case 'E':
      return type.is_exact();
    case 'N':
      return type.is_number();
    default:
      return type.has_date();
  }
}

}  // namespace

// These take any number of arguments, or a constant that says what to do.
std::optional<std::string> Translator::special_call(const std::string& name, const FuncExpr* call) {
  const std::vector<Node*> arguments = pg::items<Node>(call->args);
  if (name == "nextval") {
    const auto* sequence = AS(Const, arguments.at(0));
    if (sequence == nullptr || sequence->constisnull) return std::nullopt;
    return "nextval(" + pg::literal(pg::qualified(pg::name_of(DatumGetObjectId(sequence->constvalue)))) + ')';
  }
  if (name == "hashbytes") {
    std::string algorithm = constant_text(arguments.at(0)).value_or("");
    if (algorithm.empty()) give_up("HASHBYTES with an algorithm that is not constant");
    std::ranges::transform(algorithm, algorithm.begin(), pg_ascii_toupper);
    const Term value = term(arguments.at(1));
    // HASHBYTES gives NULL for any other algorithm.
    static const std::map<std::string, const char*> kHashes{{"MD5", "decode(md5($1), 'hex')"},
                                                            {"SHA", "tsql.sha_one($1)"},
                                                            {"SHA1", "tsql.sha_one($1)"},
                                                            {"SHA2_256", "sha256($1)"},
                                                            {"SHA2_512", "sha512($1)"}};
    return fill(kHashes.contains(algorithm) ? kHashes.at(algorithm) : "NULL::bytea",
                {{value.type.is_string() ? fill("tsql.bytes($1)", {value}) : value.sql}});
  }
  // Babelfish's parser adds a fourth argument, which says whether the new value is JSON itself.
  if (name == "json_modify" && arguments.size() == 4) {
    const Terms given = terms(call->args);
    const bool is_number = given[2].type.is_number() && given[2].type.family != Family::money;
    const std::string value = is_number ? given[2].sql : to_text(given[2]).sql + "::text";
    const bool is_json = constant_text(arguments[3]) == "t";
    return fill(is_json ? "tsql.json_modify($1, $2, $3::jsonb)" : "tsql.json_modify($1, $2, to_jsonb($3))",
                {given[0], given[1], {value}});
  }
  if ((name != "concat" && name != "concat_ws") || call->funcvariadic) return date_call(name, call);
  core::Strings parts;
  for (const Term& argument : terms(call->args)) parts.push_back(to_text(argument).sql);
  return name + '(' + core::join(parts, ", ") + ')';
}

Term Translator::call(const FuncExpr* call) {
  const std::string name = built_in_function(call->funcid);
  const Type result = type_of(node_of(call));
  const auto typed = [&](const std::string& sql) {
    return Term{result.is_number() ? sql + "::" + result.unbounded_sql() : sql, result};
  };
  if (const std::optional<std::string> sql = special_call(name, call)) return typed(*sql);
  const auto has_name = [&](const Form& form) { return form.name == name; };
  if (std::ranges::none_of(kForms, has_name)) give_up("function " + name);

  const Terms arguments = terms(call->args);
  for (const Form& form : kForms) {
    if (!has_name(form) || !std::ranges::equal(form.arguments, arguments, fits)) continue;
    const Letters letters = form.sql_in_any_case == nullptr ? Letters::exact : letters_of(call->inputcollid);
    if (letters == Letters::unknown) give_up("function " + name + " under this collation");
    return typed(fill(letters == Letters::any_case ? form.sql_in_any_case : form.sql, arguments));
  }
  give_up("function " + name + " with these arguments");
}

}  // namespace ddlrepl::translate
