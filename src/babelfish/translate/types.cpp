#include "babelfish/translate/types.hpp"

#include <climits>

#include "babelfish/translate/support.hpp"
#include "pg/columns.hpp"
#include "store/extension.hpp"

namespace ddlrepl::translate {
namespace {

const std::map<Oid, Family>& postgres_types() {
  static const std::map<Oid, Family> all{
      {BOOLOID, Family::bit},         {INT2OID, Family::smallint},
      {INT4OID, Family::integer},     {INT8OID, Family::bigint},
      {NUMERICOID, Family::numeric},  {FLOAT4OID, Family::real},
      {TEXTOID, Family::varchar},     {FLOAT8OID, Family::double_precision},
      {VARCHAROID, Family::varchar},  {UNKNOWNOID, Family::varchar},
      {BPCHAROID, Family::character}, {BYTEAOID, Family::binary},
      {UUIDOID, Family::uuid},        {DATEOID, Family::date},
      {TIMEOID, Family::time},        {TIMESTAMPOID, Family::datetime2},
  };
  return all;
}

const std::map<std::string_view, Family>& babelfish_types() {
  static const std::map<std::string_view, Family> all{
      {"bit", Family::bit},
      {"fixeddecimal", Family::money},
      {"varchar", Family::varchar},
      {"bpchar", Family::character},
      {"bbf_varbinary", Family::binary},
      {"bbf_binary", Family::binary},
      {"rowversion", Family::binary},
      {"uniqueidentifier", Family::uuid},
      {"datetime", Family::datetime},
      {"smalldatetime", Family::smalldatetime},
      {"datetime2", Family::datetime2},
      {"datetimeoffset", Family::datetimeoffset},
  };
  return all;
}

constexpr int kMoneyDigits = 19;
constexpr int kSmallMoneyDigits = 10;
constexpr int kMoneyScale = 4;

int32 numeric_modifier(int digits, int scale) { return (digits << 16 | scale) + VARHDRSZ; }

bool is_smallmoney(const Type& type) { return type.modifier == numeric_modifier(kSmallMoneyDigits, kMoneyScale); }

// PostgreSQL's type, and its modifier.
std::pair<Oid, int32> counterpart(const Type& type) {
  switch (type.family) {
    case Family::bit:
      return {BOOLOID, -1};
    case Family::money:
      return {NUMERICOID, type.modifier};
    case Family::varchar:
      return {type.modifier < VARHDRSZ ? TEXTOID : VARCHAROID, type.modifier < VARHDRSZ ? -1 : type.modifier};
    case Family::character:
      return {BPCHAROID, type.modifier};
    case Family::binary:
      return {BYTEAOID, -1};
    case Family::uuid:
      return {UUIDOID, -1};
    case Family::datetime:
      return {TIMESTAMPOID, 3};
    case Family::smalldatetime:
      return {TIMESTAMPOID, type.has_whole_seconds ? 0 : -1};
    case Family::datetime2:
      return {TIMESTAMPOID, type.modifier};
    case Family::datetimeoffset:
      return {TIMESTAMPTZOID, type.modifier};
    case Family::opaque:
      return {TEXTOID, -1};
    default:
      return {type.base, type.modifier};
  }
}

}  // namespace

void give_up(const std::string& what) { throw Untranslatable(what + " has no translation"); }

bool is_translated_schema(Oid schema) {
  const std::string name = pg::schema_name(schema);
  return !name.empty() && !name.starts_with("pg_") && name != "sys" && name != "information_schema" &&
         name != "information_schema_tsql" && name != store::kSchema && name != kSupportSchema;
}

Type type_of(Oid type, int32 modifier) {
  Type result{.base = type, .modifier = modifier};
  int money_digits = kMoneyDigits;
  while (result.base >= FirstNormalObjectId) {
    const auto* row = pg::cached<Form_pg_type>(TYPEOID, result.base);
    const std::string_view name = NameStr(row->typname);
    const bool is_babelfishs = pg::schema_name(row->typnamespace) == "sys";
    if (row->typtype != TYPTYPE_DOMAIN) {
      if (is_babelfishs && babelfish_types().contains(name)) result.family = babelfish_types().at(name);
      if (result.family == Family::money) result.modifier = numeric_modifier(money_digits, kMoneyScale);
      result.has_whole_seconds = result.family == Family::smalldatetime && OidIsValid(result.alias);
      result.is_rowversion = is_babelfishs && name == "rowversion";
      return result;
    }
    if (is_babelfishs) {
      result.is_national |= name == "nvarchar" || name == "nchar" || name == "ntext" || name == "sysname";
      result.is_tinyint |= name == "tinyint";
      if (name == "smallmoney") money_digits = kSmallMoneyDigits;
    } else if (!OidIsValid(result.alias) && is_translated_schema(row->typnamespace)) {
      result.alias = result.base;
    }
    if (result.modifier < 0) result.modifier = row->typtypmod;
    result.base = row->typbasetype;
  }
  if (postgres_types().contains(result.base))
    result.family = postgres_types().at(result.base);
  else if (!pg::names_an_object(result.base) && PG(get_typtype(result.base)) != TYPTYPE_PSEUDO)
    result.family = Family::built_in;
  return result;
}

std::optional<int> Type::length() const {
  return modifier < VARHDRSZ ? std::nullopt : std::optional(modifier - VARHDRSZ);
}

std::string Type::range() const {
  switch (family) {
    case Family::smallint:
      return is_tinyint ? "$1 BETWEEN 0 AND 255" : "";
    case Family::money:
      return is_smallmoney(*this) ? "$1 BETWEEN -214748.3648 AND 214748.3647"
                                  : "$1 BETWEEN -922337203685477.5808 AND 922337203685477.5807";
    case Family::binary:
      return length() && !is_rowversion ? "octet_length($1) <= " + std::to_string(*length()) : "";
    case Family::datetime:
      return "$1 BETWEEN '1753-01-01' AND '9999-12-31 23:59:59.998999'";
    case Family::smalldatetime:  // These are the moments that round to a minute within its range.
      return "$1 BETWEEN '1899-12-31 23:59:29.999' AND '2079-06-06 23:59:29.998999'";
    case Family::datetime2:
      return base == TIMESTAMPOID ? "" : "$1 BETWEEN '0001-01-01' AND '9999-12-31 23:59:59.999999'";
    default:
      return "";
  }
}

std::string Type::name() const {
  if (is_tinyint) return "tinyint";
  const std::string name = NameStr(pg::cached<Form_pg_type>(TYPEOID, base)->typname);
  if (family == Family::money) return is_smallmoney(*this) ? "smallmoney" : "money";
  return name.starts_with("bbf_") ? name.substr(strlen("bbf_")) : name;
}

std::string Type::sql() const {
  std::pair<Oid, int32> type = counterpart(*this);
  // Babelfish lets a variable or a parameter ask for seven digits after the second, and keeps six.
  if (type.first == TIMEOID || type.first == TIMESTAMPOID || type.first == TIMESTAMPTZOID)
    type.second = std::min(type.second, MAX_TIMESTAMP_PRECISION);
  return PG(format_type_with_typemod(type.first, type.second));
}

std::string Type::unbounded_sql() const {
  if (is_string()) return "text";
  if (family == Family::money) return type_of(NUMERICOID, numeric_modifier(kMoneyDigits, kMoneyScale)).sql();
  const Oid type = counterpart(*this).first;
  return PG(format_type_with_typemod(type, -1));
}

core::Capacity Type::capacity() const {
  const std::int64_t limit = modifier < 0 ? INT_MAX : modifier;
  if (is_integer()) return {"integer", static_cast<int>(family)};
  // Text that goes from a national type to another may lose the characters that a code page lacks.
  if (family == Family::varchar) return {"varchar", limit, is_national ? 1 : 0};
  if (family == Family::numeric || family == Family::money) {
    // A larger scale adds zeros, so only the digits before the point may grow.
    const int scale = modifier < 0 ? -1 : (modifier - VARHDRSZ) & 0xffff;
    return {(family == Family::money ? "money " : "numeric ") + std::to_string(scale), limit};
  }
  const bool may_grow = family == Family::time || family == Family::datetime2 || family == Family::datetimeoffset ||
                        name() == "varbinary";
  return may_grow ? core::Capacity{name(), limit} : core::Capacity{name() + ' ' + std::to_string(modifier)};
}

}  // namespace ddlrepl::translate
