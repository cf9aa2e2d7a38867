// The functions with which a subscriber reads and changes JSON, and computes the hash that PostgreSQL lacks.

#include "babelfish/translate/support.hpp"

namespace ddlrepl::translate {
namespace {

const Definitions kFunctions{
    {"isjson", R"((string text) RETURNS integer LANGUAGE plpgsql IMMUTABLE STRICT AS $$
BEGIN
  RETURN (pg_catalog.json_typeof(string::pg_catalog.json) IN ('object', 'array'))::integer;
EXCEPTION WHEN data_exception THEN
  RETURN 0;
END $$)"},
    // Unlike PostgreSQL, Babelfish looks only at the first object in an array, and takes no other value for an array of
    // one.
    {"json_node", R"sql((string text, path text) RETURNS json LANGUAGE plpgsql IMMUTABLE STRICT
SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  one_step CONSTANT text COLLATE tsql.unicode := '\.([[:alpha:]_]\w*)|\."([^"\\]*)"|\[(\d{1,9})\]';
  node json := string;
  step text[] COLLATE "C";
BEGIN
  IF json_typeof(node) NOT IN ('object', 'array') THEN
    RETURN tsql.invalid(string, 'JSON');
  ELSIF path COLLATE tsql.unicode !~ ('^\s*(lax\s+|strict\s+)?\$(' || one_step || ')*\s*$') THEN
    RAISE feature_not_supported USING MESSAGE = format('cannot tell how Babelfish reads the JSON path "%s"', path),
      HINT = 'Write it as $.key."other key"[0].';
  END IF;
  FOR step IN SELECT regexp_matches(path COLLATE tsql.unicode, one_step, 'g') LOOP
    IF step[3] IS NULL AND json_typeof(node) = 'array' AND path COLLATE "C" !~ '^\s*strict' THEN
      node := (SELECT value FROM json_array_elements(node) WHERE json_typeof(value) = 'object' LIMIT 1);
    END IF;
    node := CASE WHEN step[3] IS NOT NULL THEN node -> step[3]::integer ELSE node -> coalesce(step[1], step[2]) END;
  END LOOP;
  RETURN node;
END $$)sql"},
    {"json_at", R"sql((string text, path text, wants_scalar boolean) RETURNS text LANGUAGE plpgsql IMMUTABLE STRICT
SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  node json := tsql.json_node(string, path);
BEGIN
  IF (json_typeof(node) NOT IN ('object', 'array')) = wants_scalar
     AND (NOT wants_scalar OR octet_length(node::jsonb::text) <= 4000) THEN
    -- A string loses its quotes, and keeps its escapes.
    RETURN regexp_replace(node::jsonb::text, '^"|"$', '', 'g');
  ELSIF path COLLATE "C" ~ '^\s*strict' THEN
    RAISE no_sql_json_item USING MESSAGE = format('no such value at the JSON path "%s"', path);
  END IF;
  RETURN NULL;
END $$)sql"},
    // What OPENJSON opens. It is null if the path leads to no object or array.
    {"json_container", R"((string text, path text) RETURNS json LANGUAGE plpgsql IMMUTABLE STRICT
SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  node json := tsql.json_node(string, path);
BEGIN
  IF json_typeof(node) IN ('object', 'array') THEN
    RETURN node;
  ELSIF path COLLATE "C" ~ '^\s*strict' THEN
    RAISE no_sql_json_item USING MESSAGE = format('no such value at the JSON path "%s"', path);
  END IF;
  RETURN NULL;
END $$)"},
    // Babelfish keeps a key that comes twice, and skips a value that is no object in some columns and not in others.
    {"json_with_keys", R"((node json) RETURNS json LANGUAGE plpgsql IMMUTABLE STRICT
SET search_path = pg_catalog, pg_temp AS $$
BEGIN
  IF json_typeof(node) = 'object' THEN
    IF (SELECT count(*) = count(DISTINCT key COLLATE "C") FROM json_object_keys(node) key) THEN
      RETURN node;
    END IF;
  END IF;
  RAISE feature_not_supported USING MESSAGE = format('cannot tell how Babelfish''s OPENJSON reads %s', left(node::text, 99)),
    HINT = 'Give it an object in which each key comes once.';
END $$)"},
    {"json_members", R"((string text, path text) RETURNS TABLE (key text, value text, type integer) IMMUTABLE STRICT
BEGIN ATOMIC
  SELECT name, CASE WHEN member <> 'null' THEN btrim(member::text, '"') END,
    array_position('{"null", string, number, boolean, array, object}', jsonb_typeof(member)) - 1
  FROM tsql.json_container(string, path) node, LATERAL (
    SELECT * FROM jsonb_each(CASE json_typeof(node) WHEN 'object' THEN tsql.json_with_keys(node)::jsonb END)
    UNION ALL SELECT (place - 1)::text, element
    FROM jsonb_array_elements(CASE json_typeof(node) WHEN 'array' THEN node::jsonb END) WITH ORDINALITY e (element, place)
  ) m (name, member);
END)"},
    // A scalar gives a row only to a column with the path $.
    {"json_rows", R"((string text, path text, takes_scalar boolean) RETURNS SETOF json LANGUAGE plpgsql IMMUTABLE STRICT
SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  node json := tsql.json_container(string, path);
BEGIN
  IF json_typeof(node) = 'array' THEN
    RETURN QUERY SELECT json_array_elements(node);
  ELSIF node IS NOT NULL OR takes_scalar THEN
    RETURN NEXT coalesce(node, tsql.json_node(string, path), 'null');
  END IF;
END $$)"},
    // A string is cut before it loses its closing quote, and keeps its escapes.
    {"json_column",
     R"((node json, keys text[], most integer, wants_json boolean) RETURNS text LANGUAGE plpgsql IMMUTABLE
SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  key text;
  value text COLLATE "C";
BEGIN
  FOREACH key IN ARRAY keys LOOP
    node := tsql.json_with_keys(node) -> key;
  END LOOP;
  IF json_typeof(node) <> 'null' AND (json_typeof(node) IN ('object', 'array')) = wants_json THEN
    value := regexp_replace(node::jsonb::text, '^"', '');
  END IF;
  RETURN regexp_replace(coalesce(left(value, most), value), '"$', '');
END $$)"},
    {"json_modify", R"((string text, path text, value jsonb) RETURNS text LANGUAGE plpgsql IMMUTABLE
SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  part text[] COLLATE "C" := regexp_match(btrim(path) COLLATE "C", '^(append\s+)?(?:(strict)\s+|lax\s+)?(\S+)$');
  document jsonb := string;
  appends boolean := part[1] IS NOT NULL;
  is_strict boolean := part[2] IS NOT NULL;
  keys text[] := '{' || translate(regexp_replace(part[3], '\$[.[]|\]', '', 'g'), '.[', ',,') || '}';
  present jsonb := jsonb_path_query_first(document, part[3]::jsonpath);
BEGIN
  IF part IS NULL THEN
    RETURN tsql.invalid(coalesce(path, ''), 'JSON path');
  ELSIF is_strict AND (present IS NULL OR appends AND jsonb_typeof(present) <> 'array') THEN
    RAISE no_sql_json_item USING MESSAGE = format('no such value at the JSON path "%s"', path);
  END IF;
  RETURN CASE WHEN NOT appends AND value IS NULL AND NOT is_strict
              THEN CASE WHEN present IS NULL THEN document ELSE document #- keys END
              WHEN NOT appends THEN jsonb_set(document, keys, coalesce(value, 'null'))
              WHEN present IS NULL THEN jsonb_insert(document, keys, jsonb_build_array(value))
              WHEN jsonb_typeof(present) = 'array' THEN jsonb_set(document, keys, present || jsonb_build_array(value))
              ELSE document END;
END $$)"},
    // SHA-1 as FIPS 180-4 describes it. PostgreSQL has it only in an extension, which the subscriber may lack.
    {"sha_one", R"((message bytea) RETURNS bytea LANGUAGE plpgsql IMMUTABLE STRICT
SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  mask CONSTANT bigint := 4294967295;
  padded CONSTANT bytea := message || decode('80' || repeat('00', (119 - octet_length(message) % 64) % 64), 'hex')
                           || int8send(octet_length(message) * 8::bigint);
  hash bigint[] := '{1732584193, 4023233417, 2562383102, 271733878, 3285377520}';
  v bigint[];
  words bigint[];
  word bigint;
BEGIN
  FOR block IN 0 .. octet_length(padded) - 1 BY 64 LOOP
    v := hash;
    FOR round IN 0 .. 79 LOOP
      IF round < 16 THEN
        words[round] := ('x' || encode(substr(padded, block + round * 4 + 1, 4), 'hex'))::bit(32)::bigint;
      ELSE
        word := words[round - 3] # words[round - 8] # words[round - 14] # words[round - 16];
        words[round] := ((word << 1) | (word >> 31)) & mask;
      END IF;
      word := CASE round / 20 WHEN 0 THEN ((v[2] & v[3]) | ((~ v[2]) & v[4])) + 1518500249
                              WHEN 1 THEN (v[2] # v[3] # v[4]) + 1859775393
                              WHEN 2 THEN ((v[2] & v[3]) | (v[2] & v[4]) | (v[3] & v[4])) + 2400959708
                              ELSE (v[2] # v[3] # v[4]) + 3395469782 END;
      v := ARRAY[(((v[1] << 5) | (v[1] >> 27)) + word + v[5] + words[round]) & mask, v[1],
                 ((v[2] << 30) | (v[2] >> 2)) & mask, v[3], v[4]];
    END LOOP;
    FOR i IN 1 .. 5 LOOP
      hash[i] := (hash[i] + v[i]) & mask;
    END LOOP;
  END LOOP;
  RETURN (SELECT string_agg(substr(int8send(hash[i]), 5), '' ORDER BY i) FROM generate_series(1, 5) i);
END $$)"},
};

}  // namespace

Definitions json_and_hash_definitions() { return kFunctions; }

}  // namespace ddlrepl::translate
