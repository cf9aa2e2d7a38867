// How a value of one type becomes one of another. casts.cpp finds out which conversion an expression asks for.

#include "babelfish/translate/translator.hpp"
#include "pg/relations.hpp"
#include "pg/session.hpp"
#include "pg/sql.hpp"

namespace ddlrepl::translate {
namespace {

// Babelfish's casts to and from binary types differ in which end they cut, and in how they encode a string. So each is
// known by the name of its function. $2 is the length that is asked for, or NULL.
const std::map<std::string, const char*>& binary_casts() {
  static const std::map<std::string, const char*> all{
      {"varbinary", "tsql.cut_binary($1, $2)"},
      {"bbfvarbinary", "tsql.cut_binary($1, $2)"},
      {"binary", "tsql.padded_binary($1, $2)"},
      {"varbinarybinary", "tsql.padded_binary($1, $2)"},
      {"varbinaryrowversion", "tsql.padded_binary($1, 8)"},
      {"binaryrowversion", "tsql.padded_binary($1, 8)"},
      {"rowversionvarbinary", "$1"},
      {"rowversionbinary", "$1"},
      {"varbinarybytea", "$1"},
      {"byteavarbinary", "$1"},
      {"int2varbinary", "tsql.last_bytes(int2send($1), $2)"},
      {"int4varbinary", "tsql.last_bytes(int4send($1), $2)"},
      {"int8varbinary", "tsql.last_bytes(int8send($1), $2)"},
      {"int2binary", "tsql.padded_number(int2send($1), $2)"},
      {"int4binary", "tsql.padded_number(int4send($1), $2)"},
      {"int8binary", "tsql.padded_number(int8send($1), $2)"},
      {"int8rowversion", "int8send($1)"},
      {"varbinaryint2", "((tsql.bits(substr($1, 1, 2)) << 48)::bigint >> 48)::smallint"},
      {"varbinaryint4", "((tsql.bits(substr($1, 1, 4)) << 32)::bigint >> 32)::integer"},
      {"varbinaryint8", "tsql.bits(substr($1, 1, 8))::bigint"},
      {"binaryint2", "((tsql.bits($1) << 48)::bigint >> 48)::smallint"},
      {"binaryint4", "((tsql.bits($1) << 32)::bigint >> 32)::integer"},
      {"binaryint8", "tsql.bits($1)::bigint"},
      {"rowversionint8", "tsql.bits($1)::bigint"},
      {"varcharvarbinary", "tsql.cut_binary(tsql.encoded($1), $2)"},
      {"varcharbinary", "tsql.padded_binary(tsql.bytes($1), $2)"},
      {"bpcharvarbinary", "tsql.cut_binary(tsql.bytes($1), $2)"},
      {"bpcharbinary", "tsql.padded_binary(tsql.bytes($1), $2)"},
      {"varbinarysysvarchar", "tsql.decoded(tsql.cut_binary(rtrim($1, decode('00', 'hex')), $2))"},
      {"binarysysvarchar", "tsql.decoded(tsql.cut_binary(rtrim($1, decode('00', 'hex')), $2))"},
      {"uniqueidentifier2varbinary",
       "tsql.cut_binary(decode(tsql.swapped_uuid(encode(uuid_send($1), 'hex')), 'hex'), $2)"},
      {"uniqueidentifier2binary",
       "tsql.padded_binary(decode(tsql.swapped_uuid(encode(uuid_send($1), 'hex')), 'hex'), $2)"},
      {"varbinary2uniqueidentifier", "tsql.swapped_uuid(encode(tsql.padded_binary($1, 16), 'hex'))::uuid"},
      {"binary2uniqueidentifier", "tsql.swapped_uuid(encode(tsql.padded_binary($1, 16), 'hex'))::uuid"},
  };
  return all;
}

[[noreturn]] void no_conversion(const Type& from, const Type& to) {
  give_up("the conversion of " + from.name() + " to " + to.name());
}

}  // namespace

bool has_western_code_page(Oid collation) {
  std::string name = OidIsValid(collation) ? pg::str(PG(get_collation_name(collation))) : "default";
  if (name == "default") name = pg::setting("babelfishpg_tsql.server_collation_name").value_or("");
  return name.find("_cp1_") != std::string::npos || name.starts_with("latin1_general_") ||
         name.starts_with("bbf_unicode_general_");
}

Term Translator::within_range(const Term& value) {
  const Type& type = value.type;
  if (type.range().empty()) return value;
  const std::string name =
      type.name() + (type.family == Family::binary ? std::to_string(type.length().value_or(0)) : "");
  const std::string body =
      "BEGIN\n  IF NOT (" + substituted(type.range(), {"value"}) +
      ") THEN\n    RAISE numeric_value_out_of_range USING MESSAGE = 'value is out of range for type " + type.name() +
      "';\n  END IF;\n  RETURN value;\nEND";
  const std::string function =
      support_.define("as_" + name, "(value " + type.unbounded_sql() + ") RETURNS " + type.unbounded_sql() +
                                        " LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE AS $$\n" + body + " $$");
  // A function's result has no scale.
  return {function + '(' + value.sql + ')' + (type.family == Family::money ? "::" + type.unbounded_sql() : ""), type};
}

Term Translator::binary_cast(const Term& value, const FuncExpr* call) {
  const Type to = type_of(node_of(call));
  const auto found = binary_casts().find(built_in_function(call->funcid));
  if (found == binary_casts().end()) no_conversion(value.type, to);
  const std::string pattern = found->second;
  if (pattern.find("coded(") != std::string::npos && !has_western_code_page(InvalidOid))
    give_up("a conversion between strings and binary values under this code page");
  const std::vector<Node*> arguments = pg::items<Node>(call->args);
  const int modifier = arguments.size() > 1 ? std::stoi(constant_text(arguments[1]).value_or("-1")) : -1;
  const Term length{modifier < VARHDRSZ ? "NULL" : std::to_string(modifier - VARHDRSZ)};
  // Babelfish reads from the wrong place when it pads a short value that comes from a table.
  const bool may_pad = to.is_padded_binary() && !value.type.is_rowversion && value.type.family == Family::binary &&
                       (!value.type.is_padded_binary() || value.type.length() < to.length());
  if (may_pad && modifier >= VARHDRSZ && !value.column.empty()) give_up("padding a binary column");
  // Unless the cast was asked for, a value that is too long is an error.
  const bool is_implicit = arguments.size() > 2 && constant_text(arguments[2]) == "f";
  const bool must_fit = is_implicit && value.type.family == Family::binary && to.family == Family::binary;
  return {fill(pattern, {must_fit ? within_range({value.sql, to}) : value, length}), to};
}

Term Translator::from_text(const Term& value, const Type& to) {
  const auto read = [&](const std::string& pattern) { return Term{fill(pattern, {value}), to}; };
  const std::string as_type = "::" + to.unbounded_sql();
  // T-SQL's own types of string give zero if they are blank. Those of PostgreSQL, such as text, do not.
  const bool may_be_blank = value.type.base >= FirstNormalObjectId;
  if (to.is_integer() && may_be_blank) return read("tsql.to_integer($1)" + as_type);
  if (to.is_integer() || to.family == Family::numeric) return read("tsql.decimal_digits($1)" + as_type);
  if (to.is_float()) return read((may_be_blank ? "tsql.blank_as_zero($1)" : "$1") + as_type);
  if (to.family == Family::money) return read("tsql.to_money($1)" + as_type);
  if (to.family == Family::bit && to.base != BOOLOID) return read("tsql.to_bit($1)");
  if (to.family == Family::uuid) return read(to.base == UUIDOID ? "$1::uuid" : "tsql.to_uuid($1)");
  if (to.family == Family::date) return read("tsql.to_date($1)");
  if (to.family == Family::time) return read("tsql.to_time($1)");
  if (!to.is_timestamp() || to.base == TIMESTAMPOID) no_conversion(value.type, to);
  return to_time({read("tsql.to_moment($1, " + pg::literal(to.name()) + ')').sql, type_of(TIMESTAMPOID)}, to);
}

Term Translator::to_number(const Term& value, const Type& to, Rounding rounding) {
  const Type& from = value.type;
  const auto typed = [&](const char* pattern) { return Term{fill(pattern, {value}) + "::" + to.unbounded_sql(), to}; };
  if (from.family == Family::bit) return typed("$1::integer");
  if ((from.family == Family::datetime || from.family == Family::smalldatetime) && to.family != Family::money) {
    const Term days{fill("tsql.to_days($1 - '1900-01-01'::timestamp)", {value})};
    return {(to.is_integer() ? "round(" + days.sql + "::numeric)" : days.sql) + "::" + to.unbounded_sql(), to};
  }
  if (!from.is_number()) no_conversion(from, to);

  // Money is an integer that counts ten-thousandths, and is multiplied or divided in the precision of the other type.
  if (from.family == Family::money && to.family == Family::real) return typed("(($1 * 10000)::real / 10000::real)");
  if (from.family == Family::money && to.family == Family::double_precision)
    return typed("(($1 * 10000)::double precision / 10000)");
  if (to.family == Family::money && from.family == Family::real) return typed("(($1 * 10000::real)::bigint * 0.0001)");
  if (to.family == Family::money && from.family == Family::double_precision)
    return typed("(round($1::double precision * 10000)::bigint * 0.0001)");
  if (from.family == Family::real && to.family == Family::numeric) return typed("tsql.real_to_numeric($1)");
  if (!to.is_integer() || from.is_integer()) return typed("$1");

  if (rounding == Rounding::unknown) no_conversion(from, to);
  if (rounding == Rounding::toward_zero) return typed("trunc($1)");
  // Babelfish rounds money to even, by way of float.
  return from.family == Family::money ? to_number(convert(value, type_of(FLOAT8OID)), to, rounding) : typed("$1");
}

Term Translator::to_text(const Term& value) {
  const Type& from = value.type;
  const auto written = [&](const char* pattern) { return Term{fill(pattern, {value}), type_of(TEXTOID)}; };
  if (from.is_string()) return written("$1");
  if (from.is_exact() || from.family == Family::time) return written("$1::text");
  if (from.is_float()) return written(from.family == Family::real ? "tsql.real_text($1)" : "tsql.float_text($1)");
  if (from.family == Family::bit && from.base != BOOLOID) return written("$1::integer::text");
  if (from.family == Family::uuid) return written(from.base == UUIDOID ? "$1::text" : "tsql.upper($1::text)");
  if (from.family == Family::date) return written("tsql.format_date($1, 'YYYY-MM-DD')");
  if (from.family == Family::datetime) return written("tsql.moment_text(date_trunc('milliseconds', $1))");
  if (from.is_timestamp()) return written("tsql.moment_text($1)");
  no_conversion(from, type_of(TEXTOID));
}

Term Translator::to_time(const Term& value, const Type& to) {
  const Type& from = value.type;
  // A number counts the days since 1900. For a smalldatetime it is cut to whole seconds, and not rounded to the minute.
  if (to.family == Family::datetime || to.family == Family::smalldatetime) {
    if (from.is_integer()) return {"('1900-01-01'::timestamp + " + value.sql + " * '1 day'::interval)", to};
    if (from.family == Family::bit) return to_time(convert(value, type_of(INT4OID)), to);
    if (from.is_number())
      return {fill("('1900-01-01'::timestamp + tsql.days($1, $2))",
                   {convert(value, type_of(FLOAT8OID)), {to.family == Family::smalldatetime ? "true" : "false"}}),
              to};
  }
  if (from.family == Family::time && to.family != Family::date)
    return to_time({"('1900-01-01'::date + " + value.sql + ')', type_of(TIMESTAMPOID)}, to);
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
  if (from.is_string() && to.family != Family::built_in) return from_text(value, to);
  if (to.is_number()) return to_number(value, to, rounding);
  if (to.is_string()) return {to_text(value).sql, to};
  if (to.family >= Family::date && to.family <= Family::datetimeoffset && from.family != Family::built_in)
    return to_time(value, to);
  if (to.family == Family::bit && from.is_number()) return {'(' + value.sql + " <> 0)", to};
  if (to.family == Family::bit && from.is_timestamp()) return convert(convert(value, type_of(FLOAT8OID)), to);
  // These are PostgreSQL's own casts, as between the two types of timestamp.
  if (rounding == Rounding::as_postgres && from.base < FirstNormalObjectId && to.base < FirstNormalObjectId &&
      from.family != Family::opaque && to.family != Family::opaque)
    return {value.sql + "::" + to.unbounded_sql(), to};
  no_conversion(from, to);
}

}  // namespace ddlrepl::translate
