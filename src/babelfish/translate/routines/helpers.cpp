#include "babelfish/translate/routines/helpers.hpp"

#include "babelfish/translate/support.hpp"
#include "pg/sql.hpp"

namespace ddlrepl::translate::routines {
namespace {

struct Helper {
  const char* definition;  // what follows its name
  core::Strings calls{};
};

// An error of T-SQL's own has its number in its detail, where a client can find it too. Any other gets the number that
// Babelfish would give it. One that Babelfish has no number for leaves the transaction fit only for ROLLBACK.
const std::map<std::string, Helper>& helpers() {
  static const std::map<std::string, Helper> all{
      {"raise_error",
       {R"((number integer, severity integer, state integer, message text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  IF severity <= 10 THEN
    RAISE NOTICE '%', message;
  ELSE
    RAISE USING MESSAGE = message, DETAIL = pg_catalog.format('Error %s, severity %s, state %s.', number, severity, state);
  END IF;
END $$)"}},
      {"caught", {R"((code text, message text, detail text, routine text, line integer) RETURNS jsonb IMMUTABLE RETURN (
  SELECT jsonb_build_object('sqlstate', code, 'message', message, 'detail', detail, 'procedure', routine, 'line', line,
    'number', coalesce(number, 33557097), 'dooms', number IS NULL, 'state', coalesce(own[3]::integer, 1),
    'severity', coalesce(own[2]::integer, CASE number WHEN 2627 THEN 14 WHEN 1205 THEN 13 ELSE 16 END))
  FROM regexp_match(detail COLLATE "C", '^Error (\d+), severity (\d+), state (-?\d+)\.$') own,
    coalesce(own[1]::integer, CASE code COLLATE "C"
      WHEN '23505' THEN 2627 WHEN '23503' THEN 547 WHEN '23502' THEN 515 WHEN '22012' THEN 8134 WHEN '22001' THEN 8152
      WHEN '21000' THEN 512 WHEN '40P01' THEN 1205
      WHEN '22P02' THEN CASE WHEN message COLLATE "C" LIKE 'invalid input for type money:%' THEN 293 END
      WHEN '23514' THEN CASE WHEN message COLLATE "C" LIKE '%tinyint%' THEN 220 ELSE 547 END
      WHEN '22003' THEN CASE WHEN message COLLATE "C" ~ '^smallint |tinyint' THEN 220 ELSE 8115 END END) number))"}},
      // Babelfish's CATCH does not get these errors. Nor may it hide that a translation cannot tell what Babelfish
      // does.
      {"passes_catch", {R"((code text, message text) RETURNS boolean IMMUTABLE RETURN CASE code COLLATE "C"
  WHEN '22P02' THEN message COLLATE "C" NOT LIKE 'invalid input for type money:%'
  WHEN '22008' THEN message COLLATE "C" LIKE 'date/time field%'
  ELSE code COLLATE "C" IN ('22007', '22035', '42P01', '0A000') END)"}},
      {"rethrow", {R"((error jsonb) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  RAISE USING ERRCODE = error ->> 'sqlstate', MESSAGE = error ->> 'message', DETAIL = error ->> 'detail';
END $$)"}},
      // Like Babelfish, it stays at an argument that is null.
      {"format_message",
       {R"((message text, arguments text[]) RETURNS text LANGUAGE plpgsql IMMUTABLE SET search_path = pg_catalog AS $$
DECLARE
  parts text[] COLLATE "C" := string_to_array(message COLLATE "C", '%');
  part text COLLATE "C";
  result text := coalesce(parts[1], '');
  place integer := 1;
BEGIN
  FOREACH part IN ARRAY coalesce(parts[2:], '{}') LOOP
    IF left(part, 1) NOT IN ('d', 'i', 's') THEN
      RAISE invalid_parameter_value USING MESSAGE = 'Invalid format specification: %' || part;
    END IF;
    result := result || coalesce(arguments[place], '(null)') || substr(part, 2);
    place := place + (arguments[place] IS NOT NULL)::integer;
  END LOOP;
  RETURN result;
END $$)"}},
      {"missing_argument", {R"((type anyelement, name text) RETURNS anyelement LANGUAGE plpgsql STABLE AS $$
BEGIN
  RAISE undefined_parameter USING MESSAGE = pg_catalog.format('parameter %s was not supplied', name);
END $$)"}},
      {"return_code",
       {"() RETURNS integer RETURN nullif(current_setting('ddlrepl_tsql.return_code', true), '')::integer"}},
      {"string_split", {R"((string text, separator text) RETURNS SETOF text LANGUAGE plpgsql IMMUTABLE STRICT AS $$
BEGIN
  IF pg_catalog.length(separator) <> 1 THEN
    RAISE invalid_parameter_value USING MESSAGE = 'Invalid separator: ' || separator;
  END IF;
  RETURN QUERY SELECT pg_catalog.string_to_table(string COLLATE "C", separator);
END $$)"}},
      {"mark_column", {R"(() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  PERFORM pg_catalog.set_config(TG_ARGV[0], 'on', true);
  RETURN NULL;
END $$)"}},
      {"caller", {R"(() RETURNS jsonb RETURN
  coalesce(nullif(current_setting('ddlrepl_tsql.caller', true), ''), '{"trancount": 0, "doomed": false}')::jsonb)"}},
      {"commit",
       {R"((trancount integer, doomed boolean) RETURNS integer LANGUAGE plpgsql AS $$
BEGIN
  IF trancount = 0 THEN
    PERFORM ddlrepl_tsql.raise_error(3902, 16, 1, 'COMMIT has no corresponding BEGIN TRANSACTION');
  ELSIF doomed THEN
    PERFORM ddlrepl_tsql.raise_error(3930, 16, 1, 'the transaction cannot be committed after an error');
  END IF;
  RETURN trancount - 1;
END $$)",
        {"raise_error"}}},
      {"rollback",
       {R"((trancount integer) RETURNS integer LANGUAGE plpgsql AS $$
BEGIN
  IF trancount = 0 THEN
    PERFORM ddlrepl_tsql.raise_error(3903, 16, 1, 'ROLLBACK has no corresponding BEGIN TRANSACTION');
  END IF;
  RETURN 0;
END $$)",
        {"raise_error"}}},
      {"check_transaction",
       {R"((caller jsonb, trancount integer, doomed boolean) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  IF trancount < (caller -> 'trancount')::integer THEN
    PERFORM ddlrepl_tsql.raise_error(3609, 16, 1, 'the transaction has been ended by a trigger or a procedure');
  ELSIF trancount > (caller -> 'trancount')::integer THEN
    PERFORM ddlrepl_tsql.raise_error(266, 16, 2, 'BEGIN TRANSACTION has no corresponding COMMIT');
  ELSIF doomed AND NOT (caller -> 'doomed')::boolean THEN
    PERFORM ddlrepl_tsql.raise_error(3930, 16, 1, 'the transaction cannot be committed after an error');
  END IF;
END $$)",
        {"raise_error"}}},
  };
  return all;
}

}  // namespace

std::string helper(const std::string& name, core::Strings& support) {
  const Helper& found = helpers().at(name);
  for (const std::string& other : found.calls) helper(other, support);
  return Support(support).define(name, found.definition);
}

std::string setting_for(const std::string& purpose) { return pg::literal(std::string(kSupportSchema) + '.' + purpose); }

}  // namespace ddlrepl::translate::routines
