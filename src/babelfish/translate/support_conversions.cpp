// The functions with which a subscriber converts values as Babelfish does. test_translate_casts.py compares them.
//
// One that reads a string raises an error of class 22 where Babelfish fails, and TRY_CAST turns that into NULL. If it
// cannot tell what Babelfish would do, it raises feature_not_supported, which TRY_CAST lets through.

#include "babelfish/translate/support.hpp"

namespace ddlrepl::translate {
namespace {

const Definitions kNumbers{
    {"invalid", R"((string text, type text) RETURNS text LANGUAGE plpgsql IMMUTABLE STRICT AS $$
BEGIN
  RAISE invalid_text_representation USING MESSAGE = pg_catalog.format('invalid input for type %s: "%s"', type, string);
END $$)"},
    // PostgreSQL's own cast keeps 6 digits of a real, and Babelfish's keeps 38.
    {"real_to_numeric", R"((value real) RETURNS numeric IMMUTABLE RETURN
  CASE WHEN abs(value) < 'Infinity'
       THEN trim_scale(to_char(value::double precision, '9.9999999999999999999999999999999999999EEEE')::numeric)
       ELSE value::numeric END)"},
    // Babelfish's server also reads 1_000 and 0x1F, which PostgreSQL 15 does not.
    {"decimal_digits",
     R"((string text) RETURNS text LANGUAGE plpgsql IMMUTABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  part text[] := regexp_match(lower(string COLLATE "C"), '^\s*([-+]?)0(x(?:_?[0-9a-f])+|o(?:_?[0-7])+|b(?:_?[01])+)\s*$');
  base integer := CASE left(part[2], 1) COLLATE "C" WHEN 'x' THEN 16 WHEN 'o' THEN 8 ELSE 2 END;
  digit text;
  value numeric := 0;
BEGIN
  IF part IS NULL THEN
    RETURN regexp_replace(string COLLATE "C", '(?<=\d)_(?=\d)', '', 'g');
  END IF;
  FOREACH digit IN ARRAY string_to_array(replace(substr(part[2], 2) COLLATE "C", '_', ''), NULL) LOOP
    value := value * base + strpos('0123456789abcdef', digit COLLATE "C") - 1;
  END LOOP;
  RETURN part[1] || value;
END $$)"},
    {"to_integer", R"((string text) RETURNS bigint IMMUTABLE RETURN
  CASE WHEN length(btrim(string)) = 0 THEN 0 ELSE tsql.decimal_digits(string)::bigint END)"},
    {"blank_as_zero",
     "(string text) RETURNS text IMMUTABLE RETURN CASE WHEN length(btrim(string)) = 0 THEN '0' ELSE string END"},
    // A currency's sign may stand before or after the number's, and commas count for nothing.
    {"to_money", R"((string text) RETURNS numeric IMMUTABLE STRICT RETURN
  (SELECT CASE WHEN part IS NULL OR length(part[1] || part[2]) > 1 THEN tsql.invalid(string, 'money')::numeric
               ELSE round((part[1] || part[2] || '0' || replace(part[3], ',', '') || coalesce(part[4], ''))::numeric, 4) END
   FROM regexp_match(string COLLATE "C", '^\s*([-+]?)\s*[^-+.0-9a-zA-Z ]*\s*([-+]?)\s*((?:\d,?)*)(\.\d*)?\s*$') part))"},
    {"to_bit", R"((string text) RETURNS boolean IMMUTABLE STRICT RETURN
  CASE WHEN string COLLATE "C" ~* '^\s*(false|-?0*)\s*$' THEN false
       WHEN string COLLATE "C" ~* '^\s*(true|-?\d+)\s*$' THEN true ELSE tsql.invalid(string, 'bit')::boolean END)"},
    {"float_text", "(value double precision) RETURNS text IMMUTABLE SET extra_float_digits = 1 RETURN value::text"},
    {"real_text", "(value real) RETURNS text IMMUTABLE SET extra_float_digits = 1 RETURN value::text"},
    // CONVERT rounds money to cents in every style.
    {"format_money", R"((value numeric, style integer) RETURNS text IMMUTABLE RETURN
  CASE WHEN style <> 1
       THEN to_char(round(value, 2), repeat('9', length(trunc(abs(round(value, 2)))::text)) || '.99' || repeat('9', style))
       WHEN round(value, 2) = 0 THEN '$.00'
       ELSE to_char(round(value, 2), 'FM999,999,999,999,990.00') END)"},
};

const Definitions kStrings{
    // Whatever follows the 32 digits is ignored.
    {"to_uuid", R"((string text) RETURNS uuid IMMUTABLE STRICT RETURN
  coalesce(substring(string COLLATE "C" FROM '(?i)^(?:[0-9a-f]{4}-?){7}[0-9a-f]{4}|^\{(?:[0-9a-f]{4}-?){7}[0-9a-f]{4}\}'),
           tsql.invalid(string, 'uniqueidentifier'))::uuid)"},
    {"in_code_page", R"((string text) RETURNS text IMMUTABLE RETURN regexp_replace(string COLLATE "C",
  '[^\x01-\x7f\xa0-\xff\u0152\u0153\u0160\u0161\u0178\u017d\u017e\u0192\u02c6\u02dc\u2013\u2014\u2018-\u201a\u201c-\u201e'
  '\u2020-\u2022\u2026\u2030\u2039\u203a\u20ac\u2122]', '?', 'g'))"},
    // Babelfish puts a string into its code page only if it has to change its length.
    {"to_varchar", R"((string text, length integer) RETURNS text IMMUTABLE RETURN
  CASE WHEN length(string) <= length THEN string ELSE tsql.in_code_page(left(string, length)) END)"},
    {"to_char", R"((string text, length integer) RETURNS text IMMUTABLE RETURN
  CASE WHEN length(string) = length THEN string ELSE tsql.in_code_page(rpad(string, length)) END)"},
    {"encoded", "(string text) RETURNS bytea IMMUTABLE RETURN convert_to(tsql.in_code_page(string), 'WIN1252')"},
    {"decoded", "(value bytea) RETURNS text IMMUTABLE RETURN convert_from(value, 'WIN1252')"},
    {"bytes", "(string text) RETURNS bytea IMMUTABLE RETURN convert_to(string, 'UTF8')"},
};

// A length that is NULL leaves the value as long as it is.
const Definitions kBinary{
    {"cut_binary", R"((value bytea, length integer) RETURNS bytea IMMUTABLE RETURN
  substr(value, 1, coalesce(length, octet_length(value))))"},
    {"padded_binary", R"((value bytea, length integer) RETURNS bytea IMMUTABLE RETURN
  tsql.cut_binary(value || decode(repeat('00', coalesce(length - octet_length(value), 0)), 'hex'), length))"},
    // These two keep the end of the value, as befits a number.
    {"last_bytes", R"((value bytea, length integer) RETURNS bytea IMMUTABLE RETURN
  substr(value, greatest(octet_length(value) - length, 0) + 1))"},
    {"padded_number", R"((value bytea, length integer) RETURNS bytea IMMUTABLE RETURN
  tsql.last_bytes(decode(repeat('00', coalesce(length, 0)), 'hex') || value, length))"},
    {"bits", R"((value bytea) RETURNS bit(64) IMMUTABLE RETURN
  ('x' || encode(tsql.padded_number(value, 8), 'hex'))::bit(64))"},
    {"swapped_uuid", R"((digits text) RETURNS text IMMUTABLE RETURN
  regexp_replace(digits COLLATE "C", '^(..)(..)(..)(..)(..)(..)(..)(..)', '\4\3\2\1\6\5\8\7'))"},
};

const Definitions kDates{
    {"format_date", "(moment timestamp, format text) RETURNS text IMMUTABLE RETURN to_char(moment, format)"},
    {"moment_text", "(moment timestamp) RETURNS text IMMUTABLE SET DateStyle = ISO RETURN moment::text"},
    {"to_date", "(string text) RETURNS date IMMUTABLE SET DateStyle = ISO, MDY RETURN string::date"},
    {"to_time", "(string text) RETURNS time IMMUTABLE SET DateStyle = ISO, MDY RETURN string::time"},
    {"nearest_minute",
     "(moment timestamp) RETURNS timestamp IMMUTABLE RETURN date_trunc('minute', moment + '30.001 seconds'::interval)"},
    // PostgreSQL rounds a half away from the year 2000, and Babelfish rounds it up.
    {"rounded_moment", R"((moment timestamp, digits integer) RETURNS timestamp IMMUTABLE RETURN
  date_bin('1 second'::interval / 10 ^ digits, moment + '0.5 seconds'::interval / 10 ^ digits, '0001-01-01'))"},
    {"rounded_datetime", R"((moment timestamp, digits integer) RETURNS timestamp IMMUTABLE STRICT RETURN
  least(tsql.rounded_moment(moment, digits), '10000-01-01'::timestamp - '1 second'::interval / 10 ^ digits))"},
    // SQL Server counts in three-hundredths of a second. Babelfish does so only in some conversions.
    {"in_ticks", R"((milliseconds integer) RETURNS integer IMMUTABLE RETURN
  milliseconds - milliseconds % 10 + coalesce((ARRAY[0, 0, 3, 3, 3, 7, 7, 7, 7])[milliseconds % 10 + 1], 10))"},
    {"nearest_tick", R"((moment timestamp) RETURNS timestamp IMMUTABLE RETURN date_trunc('minute', moment)
  + tsql.in_ticks(trunc(extract(milliseconds FROM moment))::integer) * '1 millisecond'::interval)"},
    {"to_days", R"((since interval) RETURNS double precision IMMUTABLE RETURN extract(day FROM since)::double precision
  + (extract(hour FROM since) * 3600000 + extract(minute FROM since) * 60000
     + tsql.in_ticks(trunc(extract(milliseconds FROM since))::integer))::double precision / 86400000)"},
    {"days", R"((days double precision, in_whole_seconds boolean) RETURNS interval IMMUTABLE RETURN
  make_interval(days => trunc(days)::integer, secs => CASE WHEN in_whole_seconds THEN trunc(86400 * (days - trunc(days)))
                                                           ELSE 86400 * (days - trunc(days)) END))"},
    // The fields that ~ marks have a blank in the place of a leading zero, and Babelfish takes them and the month from
    // the moment as it was before rounding.
    {"format_padded_date", R"((moment timestamp, rounded timestamp, format text) RETURNS text IMMUTABLE RETURN
  to_char(rounded, replace(replace(replace(format COLLATE "C", '~DD', lpad(to_char(moment, 'FMDD'), 2)),
          '~HH12', lpad(to_char(moment, 'FMHH12'), 2)), 'Mon', '"' || to_char(moment, 'Mon') || '"')))"},
    // Babelfish has a reader of its own for each type, and for CONVERT to datetime. These are the forms on which they
    // agree with PostgreSQL's.
    {"to_moment", R"((string text, reader text) RETURNS timestamp LANGUAGE plpgsql IMMUTABLE STRICT
SET search_path = pg_catalog, pg_temp SET DateStyle = ISO, MDY AS $$
DECLARE
  day CONSTANT text COLLATE "C" := '(\d{4}-\d\d?-\d\d?|\d{4}/\d\d?/\d\d?|\d\d?/\d\d?/\d{4}|\d{8})';
  clock CONSTANT text COLLATE "C" := '([01]?\d|2[0-3]):\d\d(:[0-5]\d(\.\d{1,7})?)?';
  input CONSTANT text COLLATE "C" := string;
  kind CONSTANT text COLLATE "C" := reader;
  word text;
BEGIN
  IF kind IN ('datetime', 'CONVERT') AND input ~ ':\d\d\.\d{3}0{0,2}[1-9]|\dT[0-9:.]+(Z|[-+][0-9:]+)$'
     OR kind = 'CONVERT' AND input ~ '^\s*$|\dT\d' THEN
    RETURN tsql.invalid(string, 'datetime');
  ELSIF input = '' THEN
    RETURN '1900-01-01';
  ELSIF input ~ ('^ *' || day || '( +' || clock || ')? *$') AND (kind NOT IN ('datetime', 'CONVERT') OR input !~ '\.\d{4}')
     OR input ~ '^\d{4}-\d\d-\d\dT([01]\d|2[0-3]):\d\d:[0-5]\d(\.\d{1,3})?$'
     OR input ~ '^\d{4}-\d\d-\d\dT([01]\d|2[0-3]):\d\d:[0-5]\d(\.\d{1,7})?(Z|[-+]\d\d:\d\d)?$' AND kind = 'datetime2' THEN
    RETURN input::timestamp;
  ELSIF input ~ ('^ *' || clock || ' *$') AND (kind NOT IN ('datetime', 'CONVERT') OR input !~ '\.\d{4}') THEN
    RETURN '1900-01-01'::date + input::time;
  END IF;
  -- A word that PostgreSQL does not know in a date is not known to Babelfish either.
  FOR word IN SELECT words[1] FROM regexp_matches(lower(input), '[a-z]{2,}', 'g') words
              WHERE words[1] !~ '^(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|now|to|yest|epoch|inf|all|dst|julian|jd)'
                AND input !~ '[a-zA-Z]{3}/[a-zA-Z]' LOOP
    PERFORM ('2000-01-01 01:00 ' || word)::timestamp;
  END LOOP;
  RAISE feature_not_supported USING MESSAGE = format('cannot tell how Babelfish reads "%s" as a date', string),
    HINT = 'Write it as 2024-01-31 23:59:59.';
END $$)"},
};

}  // namespace

std::vector<Definitions> conversion_definitions() { return {kNumbers, kStrings, kBinary, kDates}; }

}  // namespace ddlrepl::translate
