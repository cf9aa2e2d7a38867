-- The kinds of object, and the properties, that every_kind.sql lacks. It must have run before this.
CREATE EXTENSION hstore;
CREATE ACCESS METHOD pile TYPE TABLE HANDLER heap_tableam_handler;
CREATE CONVERSION widen FOR 'LATIN1' TO 'UTF8' FROM iso8859_1_to_utf8;
CREATE TRUSTED LANGUAGE second HANDLER plpgsql_call_handler INLINE plpgsql_inline_handler VALIDATOR plpgsql_validator;
CREATE TRANSFORM FOR spot LANGUAGE second (FROM SQL WITH FUNCTION prsd_lextype(internal));
CREATE TEXT SEARCH PARSER cut (start = prsd_start, gettoken = prsd_nexttoken, end = prsd_end, lextypes = prsd_lextype);
CREATE TEXT SEARCH TEMPLATE bare (init = dsimple_init, lexize = dsimple_lexize);
CREATE TEXT SEARCH DICTIONARY few (template = bare, accept = false);
CREATE OPERATOR !== (function = int4ne, leftarg = int, rightarg = int);
CREATE OPERATOR === (function = int4eq, leftarg = int, rightarg = int, commutator = ===, negator = !==,
  restrict = eqsel, hashes);
CREATE OPERATOR CLASS scatter FOR TYPE int USING hash AS OPERATOR 1 ===, FUNCTION 1 hashint4(int);
CREATE AGGREGATE chain(text) (sfunc = textcat, stype = text, initcond = '', sortop = <);
CREATE FUNCTION watch() RETURNS event_trigger LANGUAGE plpgsql AS 'BEGIN END';
CREATE EVENT TRIGGER watch ON sql_drop WHEN TAG IN ('DROP VIEW', 'DROP CAST') EXECUTE FUNCTION watch();
CREATE FUNCTION pairs(n int DEFAULT 1) RETURNS TABLE (a int, b text) LANGUAGE sql SECURITY DEFINER
  SET search_path = "Shop", public SET work_mem = '1MB' COST 0.5 ROWS 3 AS 'SELECT 1, ''a''';
CREATE TYPE code;
CREATE FUNCTION code_in(cstring) RETURNS code STRICT IMMUTABLE LANGUAGE internal AS 'int4in';
CREATE FUNCTION code_out(code) RETURNS cstring STRICT IMMUTABLE LANGUAGE internal AS 'int4out';
CREATE TYPE code (input = code_in, output = code_out, like = int, default = '7');
CREATE DOMAIN word AS varchar(9) COLLATE "C";
CREATE TABLE spots OF spot USING pile;
CREATE UNLOGGED TABLE cache (n serial);
ALTER FOREIGN TABLE distant OPTIONS (path 'a,"b" \c'), ALTER a OPTIONS (name 'x');
REVOKE USAGE ON TYPE mood FROM PUBLIC;
GRANT USAGE ON SCHEMA "Shop" TO bob WITH GRANT OPTION;
SET ROLE bob;
GRANT USAGE ON SCHEMA "Shop" TO PUBLIC;
RESET ROLE;
