#include "babelfish/translate/support.hpp"

#include <stdexcept>

#include "pg/sql.hpp"

extern "C" {
#include "catalog/pg_collation.h"
}

namespace ddlrepl::translate {
namespace {

constexpr std::string_view kPrefix = "tsql.";

// What follows the name of each function. Those that search take text under the collation "C", since PostgreSQL cannot
// search under one that ignores case.
const Definitions kFunctions{
    {"upper", "(string text) RETURNS text IMMUTABLE RETURN upper(string COLLATE tsql.unicode)"},
    {"lower", "(string text) RETURNS text IMMUTABLE RETURN lower(string COLLATE tsql.unicode)"},
    {"padded", "(string bpchar) RETURNS text IMMUTABLE RETURN textin(bpcharout(string))"},
    {"charindex", R"((needle text, string text, start integer) RETURNS integer IMMUTABLE STRICT RETURN
  CASE WHEN length(needle) = 0 THEN 0
       ELSE coalesce(nullif(strpos(substr(string, greatest(start, 1)) COLLATE "C", needle), 0) + greatest(start, 1) - 1, 0) END)"},
    {"replace", R"((string text, needle text, replacement text, any_case boolean) RETURNS text IMMUTABLE STRICT RETURN
  CASE WHEN length(needle) = 0 THEN string
       ELSE regexp_replace(string COLLATE tsql.unicode, '***=' || needle, replacement, CASE WHEN any_case THEN 'gi' ELSE 'g' END) END)"},
    {"stuff", R"((string text, start integer, length integer, replacement text) RETURNS text IMMUTABLE RETURN
  CASE WHEN start BETWEEN 1 AND length(string) AND length >= 0
       THEN left(string, start - 1) || coalesce(replacement, '') || substr(substr(string, start), least(length, length(string)) + 1) END)"},
    {"pattern",
     R"((pattern text, escape text) RETURNS text LANGUAGE plpgsql IMMUTABLE STRICT SET search_path = pg_catalog AS $$
DECLARE
  rest text COLLATE "C" := pattern;
  token text COLLATE "C";
  member text[] COLLATE "C";
  result text := '';
BEGIN
  WHILE rest <> '' LOOP
    token := CASE WHEN left(rest, 1) = escape COLLATE "C" THEN left(rest, 2)
                  ELSE coalesce(substring(rest FROM '^\[[^]]*\]'), left(rest, 1)) END;
    rest := substr(rest, length(token) + 1);
    IF left(token, 1) = escape COLLATE "C" OR left(token, 1) NOT IN ('%', '_', '[') THEN
      result := result || regexp_replace(right(token, 1), '[[:punct:]]', '\\\&');
    ELSIF token IN ('%', '_', '[', '[]', '[^]') THEN
      result := result || CASE token WHEN '%' THEN '.*' WHEN '[' THEN '(?!)' WHEN '[]' THEN '(?!)' ELSE '.' END;
    ELSE
      result := result || substring(token FROM '^\[\^?');
      FOR member IN SELECT regexp_matches(substring(token FROM '^\[\^?(.*)\]$'), '(.)(?:-(.))?', 'g') LOOP
        -- A range has the characters of ASCII that sort between its ends.
        result := result || regexp_replace(coalesce(
          (SELECT string_agg(chr(code), '') FROM generate_series(1, 127) code
           WHERE member[2] IS NOT NULL AND chr(code) COLLATE tsql.unicode BETWEEN member[1] AND member[2]),
          member[1]) COLLATE "C", '[[:punct:]]', '\\\&', 'g');
      END LOOP;
      result := result || ']';
    END IF;
  END LOOP;
  RETURN result;
END $$)"},
    {"like", R"((string text, pattern text, escape text) RETURNS boolean IMMUTABLE RETURN
  string COLLATE "C" ~ ('^' || tsql.pattern(pattern, escape) || ' *$'))"},
    // This one is for the application's own queries. A char(n) would lose its blanks on its way to text.
    {"ilike", R"((string bpchar, pattern text, escape text DEFAULT '') RETURNS boolean IMMUTABLE RETURN
  tsql.like(tsql.lower(tsql.padded(string)), tsql.lower(pattern), tsql.lower(escape)))"},
    {"patindex", R"((pattern text, string text) RETURNS bigint IMMUTABLE STRICT RETURN
  coalesce(strpos(string COLLATE "C", nullif(substring(string COLLATE "C" FROM
    CASE WHEN pattern COLLATE "C" LIKE '\%%' THEN '' ELSE '^' END || tsql.pattern(ltrim(pattern, '%'), '') || '$'), '')), 0))"},
    // A login is the user whose translated role it has been given, and otherwise dbo. The name of that role begins with
    // that of its database, as does the name of the schema dbo unless Babelfish has a single database.
    {"user_name", R"sql(() RETURNS text STABLE RETURN coalesce(
  (SELECT substr(r.rolname, coalesce((SELECT max(length(nspname)) - 3 FROM pg_namespace
                                      WHERE right(nspname, 4) = '_dbo' AND starts_with(r.rolname, left(nspname, -3))),
                                     strpos(r.rolname, '_')) + 1)
   FROM pg_roles login JOIN pg_roles r
     ON r.oid = login.oid OR r.oid IN (SELECT roleid FROM pg_auth_members WHERE member = login.oid)
   WHERE login.rolname = coalesce(nullif(current_setting('role'), 'none'), SESSION_USER) AND NOT login.rolsuper
     AND shobj_description(r.oid, 'pg_authid') = 'Translated from Babelfish by ddlrepl'
   ORDER BY r.oid <> login.oid, r.rolname LIMIT 1), 'dbo'))sql"},

    // These are the functions of triggers. The first argument names the column.
    {"renew_rowversion", R"(() RETURNS trigger LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
  RETURN jsonb_populate_record(NEW, jsonb_build_object(TG_ARGV[0], int8send(nextval('tsql.rowversions'))));
END $$)"},
    {"adjust_value", R"(() RETURNS trigger LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  value jsonb;
BEGIN
  EXECUTE 'SELECT to_jsonb(' || TG_ARGV[1] || ')' INTO value USING NEW;
  RETURN jsonb_populate_record(NEW, jsonb_build_object(TG_ARGV[0], value));
END $$)"},
    {"reject_value", R"(() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  RAISE check_violation USING SCHEMA = TG_TABLE_SCHEMA, TABLE = TG_TABLE_NAME, COLUMN = TG_ARGV[0],
    MESSAGE = pg_catalog.format('value for column "%s" of relation "%s" violates the limits of type %s',
                                TG_ARGV[0], TG_TABLE_NAME, TG_ARGV[1]),
    HINT = pg_catalog.format('To allow such values, drop the trigger "%s".', TG_NAME);
END $$)"},
};

std::string definition_of(const std::string& name) {
  std::vector<Definitions> parts = conversion_definitions();
  parts.insert(parts.end(), {json_and_hash_definitions(), kFunctions});
  for (const Definitions& part : parts) {
    for (const auto& [defined, definition] : part)
      if (name == defined) return definition;
  }
  throw std::out_of_range("there is no support function " + name);
}

// The collation under which those functions change case, and order the letters of a range.
constexpr const char* kUnicode = "unicode";

// Babelfish's ROWVERSION is the number of a transaction. This sequence begins at 2^48, which no server reaches, so it
// needs nothing done at a cut-over. A client that holds numbers as doubles still gets each value right.
constexpr const char* kRowversions = "rowversions";
constexpr const char* kFirstRowversion = "281474976710656";

struct Collation {
  std::string name;
  std::string locale;
  bool is_icu;
  bool is_deterministic;
};

// The column that holds the locale differs between major versions.
const Collation& read_collation(Oid oid) {
  static auto* known = new std::map<Oid, Collation>;
  if (const auto found = known->find(oid); found != known->end()) return found->second;
  const core::Strings row =
      pg::query(
          "SELECT collname, coalesce(j ->> 'colllocale', j ->> 'colliculocale', j ->> 'collcollate'), collprovider, "
          "collisdeterministic FROM pg_collation c, to_jsonb(c) j WHERE c.oid = $1::oid",
          {std::to_string(oid)})
          .at(0);
  return (*known)[oid] = {row[0], row[1], row[2] == "i", row[3] == "t"};
}

}  // namespace

Letters letters_of(Oid collation) {
  if (!OidIsValid(collation) || collation == DEFAULT_COLLATION_OID) return Letters::exact;
  const Collation& found = read_collation(collation);
  if (!found.is_icu || !(found.locale.starts_with("und") || found.locale.starts_with("en"))) return Letters::unknown;
  if (found.is_deterministic) return Letters::exact;
  return found.locale.ends_with("-ks-level2") ? Letters::any_case : Letters::unknown;
}

std::string substituted(const std::string& pattern, const core::Strings& arguments) {
  std::string sql;
  for (std::size_t i = 0; i < pattern.size(); i++) {
    if (pattern[i] == '$')
      sql += arguments.at(pattern.at(++i) - '1');
    else
      sql += pattern[i];
  }
  return sql;
}

void Support::add(const std::string& statement) {
  const std::string schema = kSupportSchema;
  core::add_all(statements_,
                {"CREATE SCHEMA IF NOT EXISTS " + schema, "GRANT USAGE ON SCHEMA " + schema + " TO PUBLIC", statement});
}

std::string Support::collation(Oid collation) {
  if (!OidIsValid(collation) || collation == DEFAULT_COLLATION_OID) return "";
  const Collation& found = read_collation(collation);
  if (!found.is_icu && (found.locale == "C" || found.locale == "POSIX")) return "\"C\"";
  std::string name = pg::qualified({kSupportSchema, found.name});
  add("CREATE COLLATION IF NOT EXISTS " + name + " (provider = " + (found.is_icu ? "icu" : "libc") +
      ", locale = " + pg::literal(found.locale) + (found.is_deterministic ? ")" : ", deterministic = false)"));
  return name;
}

void Support::add_for_ported_queries() { resolve("tsql.ilike"); }

std::string Support::define(const std::string& name, const std::string& definition) {
  std::string qualified = kSupportSchema + ('.' + name);
  add("CREATE OR REPLACE FUNCTION " + qualified + definition);
  return qualified;
}

std::string Support::resolve(std::string sql) {
  const std::string schema = std::string(kSupportSchema) + '.';
  for (auto at = sql.find(kPrefix); at != std::string::npos; at = sql.find(kPrefix, at + schema.size())) {
    const std::size_t begin = at + kPrefix.size();
    const std::string name = sql.substr(begin, sql.find_first_not_of("abcdefghijklmnopqrstuvwxyz_", begin) - begin);
    if (name == kUnicode) {
      add("CREATE COLLATION IF NOT EXISTS " + schema + name + " (provider = icu, locale = 'und')");
    } else if (name == kRowversions) {
      add("CREATE SEQUENCE IF NOT EXISTS " + schema + name + " MINVALUE " + kFirstRowversion);
      add("GRANT USAGE ON SEQUENCE " + schema + name + " TO PUBLIC");
    } else {
      define(name, resolve(definition_of(name)));
    }
    sql.replace(at, kPrefix.size(), schema);
  }
  return sql;
}

}  // namespace ddlrepl::translate
