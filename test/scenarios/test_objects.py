"""Every kind of object in a database is created, changed and dropped on the subscriber too."""

import pytest

from harness.cases import scripts


@scripts(
    """
== enum
CREATE TYPE phase AS ENUM ('new', 'done');
CREATE TABLE job (id int PRIMARY KEY, phase phase); INSERT INTO job VALUES (1, 'new');
ALTER TYPE phase ADD VALUE 'busy' BEFORE 'done'; INSERT INTO job VALUES (2, 'busy');
ALTER TYPE phase RENAME VALUE 'new' TO 'queued'; INSERT INTO job VALUES (3, 'queued');
-- then
DROP TYPE phase CASCADE;
== domain
CREATE DOMAIN percent AS int DEFAULT 0 CHECK (VALUE >= 0);
ALTER DOMAIN percent ADD CHECK (VALUE <= 100) NOT VALID; ALTER DOMAIN percent VALIDATE CONSTRAINT percent_check1;
ALTER DOMAIN percent SET NOT NULL; ALTER DOMAIN percent RENAME CONSTRAINT percent_check TO positive;
-- then
ALTER DOMAIN percent DROP CONSTRAINT positive; ALTER DOMAIN percent DROP DEFAULT;
== composite type and typed table
CREATE TYPE spot AS (x int, y int); CREATE TABLE spots OF spot (PRIMARY KEY (x)); INSERT INTO spots VALUES (1, 2);
ALTER TYPE spot ADD ATTRIBUTE z int CASCADE; ALTER TYPE spot RENAME ATTRIBUTE y TO h CASCADE;
INSERT INTO spots VALUES (2, 3, 4);
-- then
ALTER TABLE spots NOT OF; DROP TYPE spot;
== range and base type
CREATE TYPE span AS RANGE (subtype = float8, multirange_type_name = spans);
CREATE TYPE word;
CREATE FUNCTION word_in(cstring) RETURNS word LANGUAGE internal IMMUTABLE STRICT AS 'textin';
CREATE FUNCTION word_out(word) RETURNS cstring LANGUAGE internal IMMUTABLE STRICT AS 'textout';
CREATE TYPE word (input = word_in, output = word_out, like = text); ALTER TYPE word SET (storage = main);
-- then
DROP TYPE word, span CASCADE;
== routines
CREATE FUNCTION twice(n int DEFAULT 1) RETURNS int IMMUTABLE RETURN n * 2;
CREATE PROCEDURE rest() BEGIN ATOMIC SELECT 1; SELECT 2; END;
CREATE OR REPLACE FUNCTION twice(n int DEFAULT 2) RETURNS int RETURN n + n;
ALTER FUNCTION twice COST 7 SET work_mem = '1MB'; ALTER ROUTINE rest RENAME TO pause;
CREATE AGGREGATE product(int) (sfunc = int4mul, stype = int, initcond = 1);
-- then
DROP ROUTINE twice, pause; DROP AGGREGATE product(int);
== operators and casts
CREATE OPERATOR <<< (function = int4lt, leftarg = int, rightarg = int);
ALTER OPERATOR <<< (int, int) SET (restrict = scalarltsel);
CREATE OPERATOR FAMILY fam USING btree;
CREATE OPERATOR CLASS cls FOR TYPE int USING btree FAMILY fam AS OPERATOR 1 <<<, FUNCTION 1 btint4cmp(int, int);
ALTER OPERATOR FAMILY fam USING btree ADD OPERATOR 3 = (int, bigint);
CREATE TYPE flag AS ENUM ('on'); CREATE CAST (flag AS json) WITH INOUT;
-- then
ALTER OPERATOR FAMILY fam USING btree DROP OPERATOR 3 (int, bigint);
DROP CAST (flag AS json); DROP OPERATOR <<< (int, int) CASCADE;
== collation, conversion, language, transform and access method
CREATE COLLATION bytes FROM "C"; CREATE CONVERSION latin FOR 'LATIN1' TO 'UTF8' FROM iso8859_1_to_utf8;
CREATE TRUSTED LANGUAGE pl2 HANDLER plpgsql_call_handler;
CREATE TRANSFORM FOR int LANGUAGE pl2 (FROM SQL WITH FUNCTION prsd_lextype(internal));
CREATE ACCESS METHOD tree TYPE INDEX HANDLER bthandler;
-- then
DROP COLLATION bytes; DROP CONVERSION latin; DROP LANGUAGE pl2 CASCADE; DROP ACCESS METHOD tree;
== text search
CREATE TEXT SEARCH TEMPLATE plain (lexize = dsimple_lexize, init = dsimple_init);
CREATE TEXT SEARCH PARSER split (start = prsd_start, gettoken = prsd_nexttoken, end = prsd_end,
                                 lextypes = prsd_lextype);
CREATE TEXT SEARCH DICTIONARY words (template = plain); ALTER TEXT SEARCH DICTIONARY words (accept = false);
CREATE TEXT SEARCH CONFIGURATION search (copy = english);
ALTER TEXT SEARCH CONFIGURATION search ALTER MAPPING FOR asciiword WITH words, simple;
-- then
ALTER TEXT SEARCH CONFIGURATION search DROP MAPPING FOR url; DROP TEXT SEARCH PARSER split;
== views and rules
CREATE TABLE fact (id int PRIMARY KEY);
CREATE VIEW big WITH (security_barrier) AS SELECT * FROM fact WHERE id > 9 WITH CHECK OPTION;
CREATE OR REPLACE VIEW big AS SELECT id, -id AS minus FROM fact; ALTER VIEW big ALTER id SET DEFAULT 10;
CREATE RULE keep AS ON DELETE TO fact DO INSTEAD NOTHING; ALTER TABLE fact DISABLE RULE keep;
ALTER RULE keep ON fact RENAME TO hold;
-- then
DROP RULE hold ON fact; DROP VIEW big;
== triggers
CREATE TABLE counter (id int PRIMARY KEY, n int);
CREATE FUNCTION bump() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.n := NEW.n + 1; RETURN NEW; END';
CREATE TRIGGER bump BEFORE INSERT ON counter FOR EACH ROW EXECUTE FUNCTION bump(); INSERT INTO counter VALUES (1, 1);
CREATE OR REPLACE TRIGGER bump BEFORE UPDATE ON counter FOR EACH ROW EXECUTE FUNCTION bump();
ALTER TRIGGER bump ON counter RENAME TO raise; ALTER TABLE counter DISABLE TRIGGER raise;
-- then
DROP TRIGGER raise ON counter;
== event trigger
CREATE FUNCTION idle() RETURNS event_trigger LANGUAGE plpgsql AS 'BEGIN END';
CREATE EVENT TRIGGER idle ON sql_drop EXECUTE FUNCTION idle(); ALTER EVENT TRIGGER idle DISABLE;
ALTER EVENT TRIGGER idle RENAME TO lazy; COMMENT ON EVENT TRIGGER lazy IS 'does nothing';
-- then
DROP EVENT TRIGGER lazy;
== sequences
CREATE SEQUENCE ticket AS int START 10 CACHE 5; CREATE TABLE queue (a serial PRIMARY KEY, b int NOT NULL);
ALTER SEQUENCE ticket INCREMENT 2 OWNED BY queue.b;
ALTER TABLE queue ALTER b ADD GENERATED ALWAYS AS IDENTITY; ALTER TABLE queue ALTER b SET GENERATED BY DEFAULT;
INSERT INTO queue DEFAULT VALUES;
-- then
ALTER TABLE queue ALTER b DROP IDENTITY; DROP SEQUENCE ticket;
== constraints
CREATE TABLE room (id int PRIMARY KEY, during int4range, EXCLUDE USING gist (during WITH &&));
CREATE TABLE guest (id int NOT NULL, room int); INSERT INTO guest VALUES (1, 99);
ALTER TABLE guest ADD FOREIGN KEY (room) REFERENCES room ON DELETE CASCADE NOT VALID, ADD CHECK (id > 0);
INSERT INTO room VALUES (99); ALTER TABLE guest VALIDATE CONSTRAINT guest_room_fkey;
ALTER TABLE guest ALTER CONSTRAINT guest_room_fkey DEFERRABLE;
CREATE UNIQUE INDEX by_id ON guest (id); ALTER TABLE guest ADD PRIMARY KEY USING INDEX by_id;
-- then
DELETE FROM room; ALTER TABLE room DROP CONSTRAINT room_pkey CASCADE;
== storage, indexes and statistics
CREATE TABLE page (id int PRIMARY KEY, body text, size int GENERATED ALWAYS AS (length(body)) STORED);
ALTER TABLE page SET (fillfactor = 70), ALTER body SET STORAGE EXTERNAL, ALTER body SET STATISTICS 5,
  ALTER body SET COMPRESSION pglz, ALTER id SET (n_distinct = -1), CLUSTER ON page_pkey;
CREATE INDEX ON page (lower(body)) INCLUDE (id) WHERE id > 0; ALTER INDEX page_lower_id_idx ALTER 1 SET STATISTICS 9;
CREATE STATISTICS shape ON id, body FROM page; ALTER STATISTICS shape SET STATISTICS 3;
INSERT INTO page VALUES (1, 'text');
-- then
ALTER TABLE page ALTER size DROP EXPRESSION, SET WITHOUT CLUSTER; DROP STATISTICS shape; UPDATE page SET body = '';
== partitions
CREATE TABLE sale (id int, area text, PRIMARY KEY (id, area)) PARTITION BY LIST (area);
CREATE TABLE east PARTITION OF sale FOR VALUES IN ('e') PARTITION BY HASH (id);
CREATE TABLE east_0 PARTITION OF east FOR VALUES WITH (MODULUS 1, REMAINDER 0);
CREATE TABLE west (area text NOT NULL, id int NOT NULL); INSERT INTO west VALUES ('w', 1);
ALTER TABLE sale ATTACH PARTITION west DEFAULT; INSERT INTO sale VALUES (2, 'e'), (3, 'w');
CREATE INDEX by_area ON ONLY sale (area); CREATE INDEX west_area ON west (area);
ALTER INDEX by_area ATTACH PARTITION west_area; UPDATE sale SET area = 'e' WHERE id = 1;
-- then
ALTER TABLE sale DETACH PARTITION west; DELETE FROM west; TRUNCATE sale; DROP TABLE east;
== inheritance
CREATE TABLE animal (id int PRIMARY KEY); CREATE TABLE bird (wings int) INHERITS (animal);
CREATE TABLE fish (id int NOT NULL); ALTER TABLE fish INHERIT animal;
INSERT INTO bird VALUES (1, 2); INSERT INTO fish VALUES (2);
ALTER TABLE animal ADD legs int DEFAULT 0; UPDATE animal SET legs = id;
-- then
ALTER TABLE fish NO INHERIT animal; DROP TABLE animal CASCADE;
== schema with elements
CREATE SCHEMA shop AUTHORIZATION alice CREATE VIEW names AS SELECT id FROM ware CREATE TABLE ware (id int PRIMARY KEY)
  CREATE TABLE keyless (n int) CREATE INDEX ON ware (id) GRANT SELECT ON ware TO bob;
INSERT INTO shop.ware VALUES (1); INSERT INTO shop.keyless VALUES (1); UPDATE shop.keyless SET n = 2;
ALTER SCHEMA shop RENAME TO store; INSERT INTO store.ware VALUES (2);
ALTER TABLE store.ware SET SCHEMA public; INSERT INTO ware VALUES (3);
-- then
DROP SCHEMA store CASCADE;
== privileges and policies
CREATE TABLE secret (id int PRIMARY KEY, who name); ALTER TABLE secret OWNER TO alice;
GRANT SELECT (id), INSERT ON secret TO bob WITH GRANT OPTION; GRANT USAGE ON LANGUAGE plpgsql TO bob;
ALTER DEFAULT PRIVILEGES FOR ROLE alice IN SCHEMA public GRANT SELECT ON TABLES TO bob;
ALTER DEFAULT PRIVILEGES REVOKE EXECUTE ON FUNCTIONS FROM PUBLIC; GRANT UPDATE ON ALL TABLES IN SCHEMA public TO bob;
CREATE POLICY own ON secret TO bob USING (who = current_user); ALTER POLICY own ON secret WITH CHECK (id > 0);
ALTER TABLE secret ENABLE ROW LEVEL SECURITY; COMMENT ON POLICY own ON secret IS 'mine';
-- then
REVOKE ALL ON secret FROM bob; DROP POLICY own ON secret;
== objects of a role
SET ROLE alice; CREATE SCHEMA hers; CREATE TABLE hers.t (id serial PRIMARY KEY); RESET ROLE;
REASSIGN OWNED BY alice TO bob;
-- then
DROP OWNED BY bob;
== foreign data
CREATE FOREIGN DATA WRAPPER wrapper; CREATE SERVER far FOREIGN DATA WRAPPER wrapper OPTIONS (a '1');
ALTER SERVER far VERSION '2' OPTIONS (SET a '2'); CREATE FOREIGN TABLE remote (n int OPTIONS (b '1')) SERVER far;
ALTER FOREIGN TABLE remote ADD at timestamptz DEFAULT now();
-- then
DROP FOREIGN DATA WRAPPER wrapper CASCADE;
== extension (extension hstore)
CREATE SCHEMA lib; CREATE EXTENSION hstore VERSION '1.7'; ALTER EXTENSION hstore UPDATE TO '1.8';
CREATE TABLE tag (id int PRIMARY KEY, h hstore); INSERT INTO tag VALUES (1, 'a=>b');
ALTER EXTENSION hstore SET SCHEMA lib; CREATE VIEW member AS SELECT 1 AS n; ALTER EXTENSION hstore ADD VIEW member;
-- then
DROP EXTENSION hstore CASCADE;
== swap two tables
CREATE TABLE live (id int PRIMARY KEY); INSERT INTO live VALUES (1);
BEGIN; CREATE TABLE next (id int PRIMARY KEY, more int); INSERT INTO next SELECT id, 1 FROM live;
ALTER TABLE live RENAME TO old; ALTER TABLE next RENAME TO live;
INSERT INTO live VALUES (2, 2); INSERT INTO old VALUES (3); COMMIT;
-- then
BEGIN; DROP TABLE live; CREATE TABLE live (name text PRIMARY KEY); INSERT INTO live VALUES ('again'); COMMIT;
== security invoker and nulls not distinct (since 15)
CREATE TABLE t (id int PRIMARY KEY, u int UNIQUE NULLS NOT DISTINCT);
CREATE VIEW v WITH (security_invoker) AS TABLE t; CREATE UNLOGGED SEQUENCE s;
-- then
MERGE INTO t USING (VALUES (1)) n (id) ON t.id = n.id WHEN NOT MATCHED THEN INSERT VALUES (n.id);
ALTER SEQUENCE s SET LOGGED;
== unnamed statistics (since 16)
CREATE TABLE t (a int PRIMARY KEY, b text STORAGE PLAIN); CREATE STATISTICS ON a, b FROM t;
-- then
DROP STATISTICS t_a_b_stat;
== new generation expression and REINDEX events (since 17)
CREATE TABLE t (a int PRIMARY KEY, b int GENERATED ALWAYS AS (a + 1) STORED); INSERT INTO t VALUES (1);
ALTER TABLE t ALTER b SET EXPRESSION AS (a * 10);
-- then
REINDEX TABLE CONCURRENTLY t; REINDEX SCHEMA public; GRANT MAINTAIN ON t TO bob;
== virtual columns and named NOT NULL (since 18)
CREATE TABLE t (a int PRIMARY KEY, b int GENERATED ALWAYS AS (a + 1) VIRTUAL, c int CONSTRAINT has_c NOT NULL, d int);
INSERT INTO t (a, c) VALUES (1, 1); ALTER TABLE t ADD e int GENERATED ALWAYS AS (c * 2);
ALTER TABLE t ADD CONSTRAINT has_d NOT NULL d NOT VALID, ADD CHECK (a < 0) NOT ENFORCED;
-- then
UPDATE t SET d = 1; ALTER TABLE t VALIDATE CONSTRAINT has_d, DROP CONSTRAINT has_c;
"""
)
@pytest.mark.versions
def test_life_cycle(pair, script):
    for part in script.split("-- then\n"):
        pair.pub.sql(part)
        pair.converge()


def test_materialized_view_can_be_filled_from_the_subscribers_rows(pair):
    pair.pub.sql(f"ALTER DATABASE {pair.pub.name} SET ddlrepl.send_view_rows = off")
    pair.pub.sql(
        """CREATE TABLE t (n int PRIMARY KEY); INSERT INTO t VALUES (1), (2);
           CREATE MATERIALIZED VIEW total AS SELECT 1 AS id, sum(n) FROM t; CREATE UNIQUE INDEX ON total (id)"""
    )
    pair.converge()
    assert pair.sub.value("SELECT sum FROM total") == 3
    pair.sub.sql("INSERT INTO t VALUES (100)")
    for refresh, expected in (("", 103), ("CONCURRENTLY", 107)):
        pair.pub.sql(f"REFRESH MATERIALIZED VIEW {refresh} total; INSERT INTO t SELECT max(n) + 2 FROM t")
        last = pair.events()[-1].id
        pair.sub.wait_for("SELECT event_id = %s AND error ~ 'other rows here' FROM ddlrepl.status", last)
        pair.sub.sql(f"SELECT ddlrepl.approve({last})")
        pair.catch_up(patient=True)
        assert pair.sub.value("SELECT sum FROM total") == expected


def test_local_things_are_never_sent(pair):
    pair.pub.sql(
        "CREATE TABLE t (n int PRIMARY KEY); CREATE FOREIGN DATA WRAPPER w; CREATE SERVER s FOREIGN DATA WRAPPER w"
    )
    events = pair.events()
    pair.pub.sql(
        """CREATE PUBLICATION other FOR TABLE t; ALTER PUBLICATION other RENAME TO another;
           COMMENT ON PUBLICATION another IS 'x'; ALTER PUBLICATION another OWNER TO alice; DROP PUBLICATION another;
           CREATE USER MAPPING FOR alice SERVER s OPTIONS (password 'hush');
           ALTER USER MAPPING FOR alice SERVER s OPTIONS (SET password 'hush!');
           CREATE SUBSCRIPTION idle CONNECTION 'password=hush' PUBLICATION p WITH (connect = false, slot_name = NONE);
           DROP SUBSCRIPTION idle;
           GRANT USAGE ON SCHEMA ddlrepl TO bob; GRANT SELECT ON ddlrepl.ddl_events TO bob;
           COMMENT ON TABLE ddlrepl.ddl_events IS 'ours'"""
    )
    pair.catch_up()
    assert pair.events() == events
    assert pair.sub.value("SELECT count(*) FROM pg_user_mapping") == 0


def replica_identities(pair):
    pair.converge()
    return {side.value("SELECT relreplident FROM pg_class WHERE relname = 't'") for side in (pair.pub, pair.sub)}


def test_table_without_a_key_has_full_identity_until_it_gains_one(pair):
    change = "INSERT INTO t SELECT coalesce(max(n), 0) + g FROM t, generate_series(1, 2) g GROUP BY g;"
    pair.pub.sql("CREATE TABLE t (n int, m int); INSERT INTO t VALUES (1), (1), (2); DELETE FROM t WHERE n = 1")
    assert replica_identities(pair) == {"f"}
    pair.pub.sql(f"ALTER TABLE t ADD PRIMARY KEY (n); {change} UPDATE t SET m = 1")
    assert replica_identities(pair) == {"d"}
    pair.pub.sql(f"ALTER TABLE t DROP CONSTRAINT t_pkey; {change} UPDATE t SET m = 2")
    assert replica_identities(pair) == {"f"}


@pytest.mark.parametrize("choice, letter", [("FULL", "f"), ("NOTHING", "n"), ("USING INDEX t_m_key", "i")])
def test_identity_that_the_user_chose_is_left_alone(pair, choice, letter):
    pair.pub.sql(
        f"""CREATE TABLE t (n int, m int NOT NULL UNIQUE); ALTER TABLE t REPLICA IDENTITY {choice};
            ALTER TABLE t ADD PRIMARY KEY (n); ALTER TABLE t ADD o int"""
    )
    assert replica_identities(pair) == {letter}


@scripts(
    """
== key column dropped
CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t VALUES (1, 1); ALTER TABLE t DROP id;
== key dropped by a cascade
CREATE DOMAIN d AS int; CREATE TABLE t (id d PRIMARY KEY, n int); INSERT INTO t VALUES (1, 1); DROP DOMAIN d CASCADE;
== deferrable key
CREATE TABLE t (n int PRIMARY KEY DEFERRABLE); INSERT INTO t VALUES (1), (2);
== partitions
CREATE TABLE t (n int) PARTITION BY LIST (n); CREATE TABLE p PARTITION OF t DEFAULT; INSERT INTO t VALUES (1);
== made by a query
CREATE TABLE t AS SELECT generate_series(1, 3) AS n;
"""
)
def test_update_and_delete_work_without_a_usable_key(pair, script):
    pair.pub.sql(script + "UPDATE t SET n = n + 1; DELETE FROM t WHERE n = 3")
    pair.converge()


def test_new_column_that_cannot_be_matched_by_value_ends_the_full_identity(pair):
    pair.pub.sql("CREATE TABLE t (n int); CREATE TABLE child () INHERITS (t); ALTER TABLE t ADD m int")
    pair.converge()
    assert pair.sub.column("SELECT relreplident FROM pg_class WHERE relname IN ('t', 'child')") == ["f", "f"]
    assert pair.pub.notices("ALTER TABLE t ADD c json").count("WARNING") == 2
    pair.converge()
    assert pair.sub.column("SELECT relreplident FROM pg_class WHERE relname IN ('t', 'child')") == ["d", "d"]


def test_context_is_the_jsonb_that_the_server_makes_of_its_text(pair):
    pair.pub.sql(
        """SET TimeZone = 'Asia/Tokyo'; SET DateStyle = German; CREATE TABLE t (id serial PRIMARY KEY);
           ALTER TABLE t ADD é date DEFAULT now(), ADD zz date DEFAULT now(), ADD aaa date DEFAULT now();
           SELECT ddlrepl.sync_sequences()"""
    )
    assert pair.pub.column("SELECT context = context::text::jsonb FROM ddlrepl.ddl_events") == [True] * 3


@pytest.mark.parametrize("column_type", ["json", "point", "json[]"])
def test_table_that_cannot_be_matched_by_value_warns(pair, column_type):
    said = pair.pub.notices(f"CREATE TABLE t (n int, c {column_type}); INSERT INTO t VALUES (1)")
    assert "WARNING" in said and "HINT" in said
    assert replica_identities(pair) == {"d"}
