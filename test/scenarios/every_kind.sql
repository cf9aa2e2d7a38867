-- A schema with most kinds of object, for clone and diff.
CREATE SCHEMA "Shop" AUTHORIZATION alice;
CREATE TYPE mood AS ENUM ('sad', 'fine');
CREATE TYPE spot AS (x int, y int);
CREATE TYPE span AS RANGE (subtype = float8);
CREATE DOMAIN percent AS int NOT NULL DEFAULT 0 CHECK (VALUE BETWEEN 0 AND 100);
CREATE COLLATION plain (locale = 'C');
CREATE FUNCTION twice(n int) RETURNS int IMMUTABLE RETURN n * 2;
CREATE FUNCTION touch() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.note = ''touched''; RETURN NEW; END';
CREATE PROCEDURE rest() LANGUAGE sql AS 'SELECT 1';
CREATE AGGREGATE total(int) (sfunc = int4pl, stype = int);
CREATE OPERATOR ### (function = twice, rightarg = int);
CREATE CAST (mood AS int) WITH INOUT;
CREATE TEXT SEARCH CONFIGURATION words (copy = english);
CREATE FOREIGN DATA WRAPPER nowhere;
CREATE SERVER far FOREIGN DATA WRAPPER nowhere OPTIONS (a 'b');
CREATE FOREIGN TABLE distant (a int) SERVER far;
CREATE SEQUENCE tickets START 100;

CREATE TABLE customer (
  id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  gone int,
  name varchar(20) COLLATE plain NOT NULL UNIQUE,
  kind varchar(5) CHECK (kind IN ('new', 'old')),
  mood mood,
  note text,
  doubled int GENERATED ALWAYS AS (id * 2) STORED,
  CHECK (id BETWEEN 0 AND 1000 AND name <> '')
);
ALTER TABLE customer DROP gone, ENABLE ROW LEVEL SECURITY;
CREATE INDEX customer_new ON customer (lower(name)) WHERE kind IN ('new', 'old');
CREATE TRIGGER touch BEFORE UPDATE ON customer FOR EACH ROW EXECUTE FUNCTION touch();
CREATE POLICY own ON customer TO bob USING (name = current_user);
CREATE STATISTICS customer_stats ON kind, mood FROM customer;
COMMENT ON COLUMN customer.name IS 'as typed';
GRANT SELECT (name), INSERT ON customer TO bob;
ALTER DEFAULT PRIVILEGES IN SCHEMA "Shop" GRANT SELECT ON TABLES TO bob;

CREATE TABLE "Shop"."Order" (id serial PRIMARY KEY, customer int REFERENCES customer, at timestamptz, price money)
  PARTITION BY RANGE (id);
CREATE TABLE "Shop".early PARTITION OF "Shop"."Order" FOR VALUES FROM (0) TO (3);
CREATE TABLE "Shop".late PARTITION OF "Shop"."Order" DEFAULT;
CREATE TABLE animal (name text);
CREATE TABLE dog (tricks spot[]) INHERITS (animal);
ALTER TABLE animal ADD legs percent;
CREATE TABLE bare ();
CREATE VIEW keywords AS SELECT 1 AS json, 2 AS "system_user";
CREATE TABLE log (line text);
CREATE RULE forever AS ON DELETE TO log DO INSTEAD NOTHING;

CREATE VIEW names AS SELECT name, 'customer'::text AS source FROM customer UNION SELECT name, 'dog'::text FROM dog;
CREATE MATERIALIZED VIEW counts AS SELECT count(*) FROM names;
CREATE MATERIALIZED VIEW a_summary AS SELECT * FROM counts;
CREATE MATERIALIZED VIEW unfilled AS SELECT 1 AS one WITH NO DATA;

INSERT INTO customer (name, kind, mood) VALUES ('Zoë', 'new', 'fine'), (E'tab\t\\.\n', NULL, NULL);
INSERT INTO "Shop"."Order" (customer, at, price) SELECT 1, '2020-01-02 03:04+05', n FROM generate_series(1, 5) n;
INSERT INTO animal VALUES ('cat', 4);
INSERT INTO dog VALUES ('Rex', '{"(1,2)"}', 4);
INSERT INTO bare DEFAULT VALUES;
INSERT INTO log VALUES ('one'), ('one');
REFRESH MATERIALIZED VIEW counts;
REFRESH MATERIALIZED VIEW a_summary;
