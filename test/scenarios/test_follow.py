"""ddlrepl follow gives a subscriber without the extension the publisher's schema and rows."""

import pytest

from following import run
from harness.cases import scripts

pytestmark = pytest.mark.once

RICH = """
SET ROLE alice;
CREATE SCHEMA shop; CREATE TYPE shop.mood AS ENUM ('a', 'b');
CREATE TABLE shop.parent (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, m shop.mood,
  twice int GENERATED ALWAYS AS (id * 2) STORED);
CREATE TABLE shop.child (id serial PRIMARY KEY, parent int REFERENCES shop.parent, note text);
CREATE TABLE shop.events (at int, what text) PARTITION BY RANGE (at);
CREATE TABLE shop.early PARTITION OF shop.events FOR VALUES FROM (0) TO (10);
CREATE INDEX ON shop.events (at);
INSERT INTO shop.parent (m) VALUES ('a'), ('b'); INSERT INTO shop.child (parent, note) VALUES (1, E'two\\nlines');
INSERT INTO shop.events VALUES (1, 'x'), (1, 'x');
ALTER TABLE shop.child ADD CHECK (length(note) < 3) NOT VALID;
CREATE FUNCTION shop.one() RETURNS int LANGUAGE sql AS 'SELECT 1; ';
CREATE MATERIALIZED VIEW shop.counts AS SELECT count(*) FROM shop.parent;
ALTER TABLE shop.child ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
CREATE POLICY own ON shop.child TO bob USING (true);
GRANT USAGE ON SCHEMA shop TO bob; GRANT SELECT ON shop.child TO bob; COMMENT ON TABLE shop.child IS 'it''s';
ALTER DEFAULT PRIVILEGES IN SCHEMA shop GRANT SELECT ON TABLES TO bob
"""


@pytest.mark.versions
@pytest.mark.parametrize("jobs", ["1", "3"])
def test_first_copy(managed, jobs):
    managed.start("--jobs", jobs, before=RICH)
    managed.converge()
    assert managed.sub.column("SELECT extname FROM pg_extension") == ["plpgsql"]
    managed.pub.sql("INSERT INTO shop.child (parent, note) VALUES (2, 'ok')")
    managed.converge()


@pytest.mark.versions
@scripts(
    r"""
== defaults that differ between nodes
ALTER TABLE t ADD u uuid DEFAULT gen_random_uuid(), ADD seen timestamptz DEFAULT now(), ADD n serial;
== rows and statements in one transaction
BEGIN; CREATE TABLE n AS SELECT random() AS r; UPDATE n SET r = r + 1; ALTER TABLE n RENAME r TO s;
INSERT INTO n VALUES (2); COMMIT;
== settings and role of the author
SET ROLE alice; CREATE SCHEMA s; SET search_path = s; SET DateStyle = 'SQL, DMY'; SET TimeZone = 'Asia/Tokyo';
CREATE TABLE d (a date DEFAULT '01/02/2020', b timestamptz DEFAULT '2020-01-01'); INSERT INTO d DEFAULT VALUES;
== rows without a key
CREATE TABLE k (n numeric, s text); INSERT INTO k VALUES (1.0, 'a'), (1.00, 'a'), (1.00, 'a'), (NULL, NULL);
DELETE FROM k WHERE ctid = '(0,2)'; UPDATE k SET s = 'b' WHERE n::text = '1.00' OR n IS NULL;
== large values that an update leaves alone
ALTER TABLE t ADD big text; ALTER TABLE t ALTER big SET STORAGE EXTERNAL; UPDATE t SET big = repeat('x', 50000);
UPDATE t SET v = 2; BEGIN; UPDATE t SET v = 3; UPDATE t SET id = 7; COMMIT;
== unique values that change places
CREATE TABLE u (id int PRIMARY KEY, code int UNIQUE); INSERT INTO u VALUES (1, 1), (2, 2);
BEGIN; UPDATE u SET code = 3 WHERE id = 1; UPDATE u SET code = 1 WHERE id = 2;
UPDATE u SET code = 2 WHERE id = 1; COMMIT;
== identity and generated columns
CREATE TABLE g (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, v int, w int GENERATED ALWAYS AS (v + 1) STORED);
INSERT INTO g (v) VALUES (1), (2); UPDATE g SET v = 5 WHERE id = 1; UPDATE g SET id = DEFAULT WHERE id = 2;
== triggers and foreign keys have acted already
CREATE TABLE log (n int); CREATE TABLE c (id int REFERENCES t ON DELETE CASCADE);
CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO public.log VALUES (1); RETURN NEW; END';
CREATE TRIGGER a AFTER INSERT ON c FOR EACH ROW EXECUTE FUNCTION note(); INSERT INTO c VALUES (1); DELETE FROM t;
TRUNCATE t CASCADE;
== partitions
CREATE TABLE p (id int PRIMARY KEY, v int) PARTITION BY RANGE (id);
CREATE TABLE p1 PARTITION OF p FOR VALUES FROM (0) TO (10);
CREATE TABLE p2 (v int, id int NOT NULL); INSERT INTO p2 VALUES (1, 11);
ALTER TABLE p ATTACH PARTITION p2 FOR VALUES FROM (10) TO (20);
INSERT INTO p VALUES (1, 1); UPDATE p SET id = 12 WHERE id = 1;
ALTER TABLE p DETACH PARTITION p2 CONCURRENTLY; DELETE FROM p2 WHERE id = 11;
INSERT INTO p VALUES (2, 2); ALTER TABLE p ADD r float8 DEFAULT random();
== concurrent index builds
CREATE UNIQUE INDEX CONCURRENTLY i ON t (v); CREATE INDEX CONCURRENTLY j ON t (v); DROP INDEX CONCURRENTLY j;
== materialized views
CREATE MATERIALIZED VIEW m AS TABLE t; INSERT INTO t (v) VALUES (2); REFRESH MATERIALIZED VIEW m;
== new enum value that is used at once
CREATE TYPE e AS ENUM ('a'); ALTER TABLE t ADD m e; ALTER TYPE e ADD VALUE 'b'; UPDATE t SET m = 'b';
== range type
CREATE TYPE r AS RANGE (subtype = float8); ALTER TABLE t ADD span r DEFAULT '[1,2)';
== conversions
ALTER TABLE t ALTER v TYPE text USING md5(random()::text); ALTER TABLE t ALTER id TYPE bigint;
== table that becomes logged
CREATE UNLOGGED TABLE w (n int); INSERT INTO w VALUES (1); ALTER TABLE w SET LOGGED; INSERT INTO w VALUES (2);
"""
)
def test_migration(followed, script):
    followed.pub.sql(script)
    followed.converge()


def test_values_do_not_depend_on_either_databases_styles(managed):
    managed.pub.sql(
        f"ALTER DATABASE {managed.pub.name} SET DateStyle = 'SQL, DMY';"
        f"ALTER DATABASE {managed.pub.name} SET extra_float_digits = -10"
    )
    managed.sub.sql(
        f"ALTER DATABASE {managed.sub.name} SET DateStyle = 'SQL, MDY';"
        f"ALTER DATABASE {managed.sub.name} SET array_nulls = off"
    )
    row = "INSERT INTO s VALUES ('2020-02-01', pi(), '-1 day +2 hours', '{NULL}')"
    managed.start(before=f"CREATE TABLE s (d date, f float8, i interval, a text[]); {row}")
    managed.pub.sql(row)
    managed.catch_up()
    assert managed.sub.value("SELECT count(*) FROM s WHERE d = '2020-02-01' AND f = pi() AND a[1] IS NULL") == 2


def test_table_that_enters_the_publication_is_copied(managed):
    managed.start(
        before="CREATE TABLE a (id int PRIMARY KEY); CREATE TABLE b (id int PRIMARY KEY); INSERT INTO b VALUES (1)",
        scope="FOR TABLE a",
    )
    assert not managed.sub.has("b")
    managed.pub.sql("ALTER PUBLICATION app ADD TABLE b; INSERT INTO b VALUES (2)")
    managed.converge("a", "b")


def test_sequences_come_on_request(followed):
    followed.pub.sql("SELECT setval('t_id_seq', 70); SELECT ddlrepl.sync_sequences()")
    followed.catch_up()
    assert followed.sub.value("SELECT last_value FROM t_id_seq") == 70


def test_translation_from_babelfish(unpublished, managed):
    pair = managed.another(unpublished.pub, unpublished.sub)
    unpublished.tds.sql("CREATE DATABASE shop")
    unpublished.tsql(
        "CREATE TABLE t (id int IDENTITY PRIMARY KEY, v nvarchar(9), b varbinary(4))\nGO\nINSERT t VALUES (N'é', 0x0a)"
    )
    pair.start(arguments="translate => true")
    unpublished.tsql(
        "ALTER TABLE t ADD n int DEFAULT 4 NOT NULL\nGO\nINSERT t (v, b) VALUES ('b', 0x0b)\nGO\n"
        "CREATE VIEW w AS SELECT id, v, b, n FROM t"
    )
    pair.catch_up()
    assert pair.sub.query("SELECT id, v, encode(b, 'hex'), n FROM w ORDER BY 1") == [
        (1, "é", "0a", 4),
        (2, "b", "0b", 4),
    ]
    assert run(pair, "diff", "--data").endswith("no differences\n")


@pytest.mark.since(15)
def test_part_of_a_database_with_a_secret_column(managed):
    managed.start(
        before="""CREATE SCHEMA shared; CREATE TYPE shared.mood AS ENUM ('a'); CREATE TYPE shared.size AS ENUM ('s');
                  CREATE TABLE t (id int PRIMARY KEY, v int, secret text NOT NULL DEFAULT 'x');
                  INSERT INTO t VALUES (1, 1)""",
        scope="FOR TABLE t (id, v)",
    )
    managed.sub.sql("CREATE SCHEMA shared; CREATE TYPE shared.size AS ENUM ('other')", user="admin")
    managed.pub.sql(
        """INSERT INTO t VALUES (2, 2); ALTER PUBLICATION app SET TABLE t (id);
           CREATE TABLE u (m shared.mood PRIMARY KEY); INSERT INTO u VALUES ('a'); ALTER PUBLICATION app ADD TABLE u"""
    )
    managed.converge("u")
    assert managed.sub.query("SELECT id, v, secret FROM t ORDER BY 1") == [(1, None, None), (2, None, None)]
    managed.pub.sql("ALTER TABLE u ADD s shared.size")
    managed.blocked("differs from the publisher's")
    managed.sub.sql("DROP TYPE shared.size")
    managed.converge("u", patient=True)
