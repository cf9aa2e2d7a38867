"""Rows that DDL makes or changes: the subscriber ends with the publisher's."""

import re

import pytest

from harness.cases import scripts

FILLED = "CREATE TABLE t (id int PRIMARY KEY, v int); INSERT INTO t SELECT g, g FROM generate_series(1, 50) g;"


def row_versions(database, table="t"):
    return database.query(f"SELECT ctid, xmin FROM {table} ORDER BY id")


@scripts(
    """
== random values
CREATE TABLE c AS SELECT id, random(), gen_random_uuid(), clock_timestamp() FROM t;
== SELECT INTO
WITH s AS (SELECT id, random() AS r FROM t) SELECT * INTO c FROM s UNION ALL SELECT 0, 0;
== column names, options, types and collations
CREATE TABLE c (a, "B") WITH (fillfactor = 50) AS
  SELECT 1.5::numeric(4, 2), 'x'::varchar(3) COLLATE "POSIX", ARRAY[t], NULL AS nothing FROM t;
== no data
CREATE TABLE c AS TABLE t WITH NO DATA; INSERT INTO c VALUES (1, 1);
== no columns
CREATE TABLE c AS SELECT FROM t;
== table exists already
CREATE TABLE IF NOT EXISTS t AS SELECT 1 AS other; CREATE TABLE IF NOT EXISTS c AS VALUES (random());
== prepared statement
PREPARE q (int) AS SELECT id, random() FROM t WHERE id < $1; CREATE TABLE c AS EXECUTE q (9);
== EXPLAIN
EXPLAIN CREATE TABLE only_planned AS TABLE t; EXPLAIN ANALYZE CREATE TABLE c AS SELECT id, random() FROM t;
== EXPLAIN of a prepared statement
PREPARE q AS SELECT id, random() INTO c FROM t UNION SELECT 0, 0; EXPLAIN EXECUTE q; EXPLAIN ANALYZE EXECUTE q;
== variables of a function
DO $$ DECLARE top int := 7; BEGIN
  CREATE TABLE c AS SELECT id, top FROM t WHERE id < top;
  EXECUTE 'CREATE TABLE d AS SELECT $1 AS r' USING random();
END $$;
== temporary source
CREATE TEMP TABLE draft AS SELECT id, random() FROM t; CREATE TABLE c AS TABLE draft;
== query that changes rows
CREATE TABLE c AS WITH moved AS (DELETE FROM t WHERE id % 2 = 0 RETURNING *) TABLE moved;
== query that runs DDL
CREATE FUNCTION f() RETURNS int LANGUAGE plpgsql AS 'BEGIN CREATE TABLE inner_one AS SELECT random(); RETURN 1; END';
CREATE TABLE c AS SELECT f();
== temporary table whose query runs DDL
CREATE FUNCTION f() RETURNS int LANGUAGE plpgsql AS 'BEGIN CREATE TABLE inner_one AS SELECT random(); RETURN 1; END';
CREATE TEMP TABLE c AS SELECT f();
== ordinary role with default privileges
GRANT SELECT ON t TO alice; SET ROLE alice; ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO bob;
CREATE TABLE c AS TABLE t;
== parallel query
SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0; SET min_parallel_table_scan_size = 0;
CREATE TABLE c AS SELECT id, sum(v) FROM t GROUP BY id;
== query fails halfway
DO $$ BEGIN CREATE TABLE c AS SELECT 1 / (id - 25) AS n FROM t;
EXCEPTION WHEN division_by_zero THEN CREATE TABLE c AS SELECT 'failed' AS why; END $$;
== changed in the same transaction
BEGIN; CREATE TABLE c AS TABLE t; UPDATE c SET v = 0 WHERE id < 9; ALTER TABLE c ADD PRIMARY KEY (id); COMMIT;
"""
)
def test_table_from_a_query(pair, script):
    pair.pub.sql(FILLED + script)
    pair.converge()


@scripts(
    """
== stable defaults
ALTER TABLE t ADD a timestamptz DEFAULT now(), ADD b int DEFAULT pg_backend_pid(), ADD c name DEFAULT session_user,
  ADD d text NOT NULL DEFAULT current_database(), ADD e text DEFAULT current_setting('app.absent', true);
== volatile defaults
ALTER TABLE t ADD a float8 NOT NULL DEFAULT random(), ADD b uuid UNIQUE DEFAULT gen_random_uuid();
== stable default beside a rewrite
ALTER TABLE t ADD a text DEFAULT current_database(), ALTER v TYPE bigint;
== default of a domain
CREATE DOMAIN dice AS float8 DEFAULT random(); CREATE DOMAIN place AS text DEFAULT current_database();
ALTER TABLE t ADD a dice; ALTER TABLE t ADD b place;
== stable default of a checked domain
CREATE DOMAIN positive AS int CHECK (VALUE > 0); ALTER TABLE t ADD a positive DEFAULT pg_backend_pid();
== serial and identity
UPDATE t SET v = 0 WHERE id < 20; ALTER TABLE t ADD a serial, ADD b bigint GENERATED ALWAYS AS IDENTITY;
== sequence in use
CREATE SEQUENCE s; SELECT setval('s', 700); ALTER TABLE t ADD a int DEFAULT nextval('s');
== new column is the key
ALTER TABLE t DROP CONSTRAINT t_pkey, ADD k uuid PRIMARY KEY DEFAULT gen_random_uuid(); DELETE FROM t WHERE id = 1;
== table without a key, with equal rows
ALTER TABLE t DROP id; UPDATE t SET v = 1; ALTER TABLE t ADD a float8 DEFAULT random(); DELETE FROM t WHERE a < 0.5;
== table that cannot be matched by value
CREATE TABLE j (j json); INSERT INTO j VALUES ('1'), ('1'); ALTER TABLE j ADD a float8 DEFAULT random();
== volatile USING
ALTER TABLE t ALTER v TYPE float8 USING v + random();
== stable USING
ALTER TABLE t ALTER v TYPE text USING v || current_database();
== key changes type
ALTER TABLE t ALTER id TYPE uuid USING gen_random_uuid(); UPDATE t SET v = -v;
== cast that depends on the time zone
ALTER TABLE t ADD at timestamp DEFAULT '2020-06-01 12:00'; SET TimeZone = 'America/Lima';
ALTER TABLE t ALTER at TYPE timestamptz;
== partitions
CREATE TABLE p (id int PRIMARY KEY) PARTITION BY RANGE (id);
CREATE TABLE p1 PARTITION OF p FOR VALUES FROM (0) TO (9);
CREATE TABLE p2 PARTITION OF p DEFAULT; INSERT INTO p SELECT id FROM t;
ALTER TABLE p ADD a float8 DEFAULT random(); ALTER TABLE p ADD b text DEFAULT current_database();
== inheritance
CREATE TABLE child (a float8) INHERITS (t); INSERT INTO child VALUES (1, 1, 1), (2, 2, NULL);
ALTER TABLE t ADD a float8 DEFAULT random(); ALTER TABLE t ADD b text DEFAULT current_database();
== foreign keys
CREATE TABLE cascading (id int PRIMARY KEY REFERENCES t ON DELETE CASCADE); INSERT INTO cascading VALUES (1), (2);
CREATE TABLE strict (id int PRIMARY KEY REFERENCES t); INSERT INTO strict VALUES (3);
ALTER TABLE t ADD a float8 DEFAULT random(), ADD parent int DEFAULT 1 REFERENCES t;
== large values, generated and dropped columns
ALTER TABLE t ADD big text, ADD twice int GENERATED ALWAYS AS (id * 2) STORED, DROP v;
UPDATE t SET big = (SELECT string_agg(md5(g::text), '') FROM generate_series(1, 500) g);
ALTER TABLE t ADD a float8 DEFAULT random();
== default that writes rows
CREATE TABLE issued (n serial PRIMARY KEY);
CREATE FUNCTION issue() RETURNS int LANGUAGE sql AS 'INSERT INTO public.issued DEFAULT VALUES RETURNING n';
ALTER TABLE t ADD a int DEFAULT issue();
== twice in one transaction, among rows
BEGIN; INSERT INTO t VALUES (51); ALTER TABLE t ADD a float8 DEFAULT random(); DELETE FROM t WHERE id = 2;
SAVEPOINT s; ALTER TABLE t ADD undone float8 DEFAULT random(); ROLLBACK TO s;
ALTER TABLE t ADD b float8 DEFAULT random(); INSERT INTO t VALUES (52); COMMIT;
== new column that a later subcommand makes an identity
TRUNCATE t; ALTER TABLE t ADD n int NOT NULL, ALTER n ADD GENERATED ALWAYS AS IDENTITY; INSERT INTO t VALUES (1);
== unlogged table becomes logged
CREATE UNLOGGED TABLE u (id int PRIMARY KEY); INSERT INTO u VALUES (1), (2); ALTER TABLE u SET LOGGED;
INSERT INTO u VALUES (3);
== unlogged for a while
ALTER TABLE t SET UNLOGGED; DELETE FROM t WHERE id > 5; UPDATE t SET v = 0; ALTER TABLE t SET LOGGED;
== unlogged table from a query
CREATE UNLOGGED TABLE u AS SELECT id, random() FROM t; ALTER TABLE u SET LOGGED;
"""
)
def test_values_that_differ_between_nodes(pair, script):
    pair.pub.sql(FILLED + script)
    pair.converge()


UNLOGGED = """CREATE DOMAIN d AS int; CREATE TABLE parent (id int PRIMARY KEY, n d, s text);
              CREATE TABLE u () INHERITS (parent); CREATE TABLE bystander () INHERITS (parent);
              INSERT INTO u VALUES (1, NULL, 'one'), (2, 0, 'two'), (3, 0, 'two');
              ALTER TABLE u SET UNLOGGED; UPDATE u SET n = id, s = id;"""


@pytest.mark.parametrize(
    "statement",
    [
        "ALTER TABLE u ALTER n SET NOT NULL",
        "ALTER TABLE parent ADD CHECK (n > 0), ADD UNIQUE (s)",
        "ALTER TABLE parent ALTER s TYPE int USING s::int",
        "ALTER TABLE u ADD m int; UPDATE u SET m = 1; ALTER TABLE u ALTER m SET NOT NULL",
        "CREATE UNIQUE INDEX ON u (s)",
        "CREATE INDEX ON u ((1 / n))",
        "ALTER DOMAIN d ADD CHECK (VALUE > 0)",
        "CREATE TABLE r (n int PRIMARY KEY); INSERT INTO r VALUES (1), (2), (3);"
        " ALTER TABLE u ADD FOREIGN KEY (n) REFERENCES r",
        "ALTER TABLE u NO INHERIT parent; CREATE TABLE p (LIKE u) PARTITION BY LIST (s);"
        " ALTER TABLE p ATTACH PARTITION u FOR VALUES IN ('1', '2', '3')",
        "ALTER TABLE u NO INHERIT parent; CREATE TABLE p (LIKE u) PARTITION BY LIST (s);"
        " ALTER TABLE p ATTACH PARTITION u DEFAULT; CREATE TABLE two PARTITION OF p FOR VALUES IN ('two')",
    ],
)
def test_stale_rows_of_an_unlogged_table_do_not_stop_replay(pair, statement):
    pair.pub.sql(f"{UNLOGGED} {statement}; ALTER TABLE u SET LOGGED")
    pair.converge()


def test_stale_rows_stay_unless_they_are_in_the_way(pair):
    pair.pub.sql(
        UNLOGGED
        + """INSERT INTO bystander VALUES (4, 4, 'four'); ALTER TABLE bystander SET UNLOGGED;
             ALTER TABLE parent ADD m int; CREATE INDEX ON u (s)"""
    )
    pair.catch_up()
    assert pair.sub.column("SELECT id FROM parent ORDER BY id") == [1, 2, 3, 4]
    pair.pub.sql("ALTER TABLE parent ALTER n SET NOT NULL")
    pair.catch_up()
    assert pair.sub.column("SELECT id FROM parent") == [4]


def test_own_rows_of_an_unlogged_table_are_never_removed(pair):
    pair.pub.sql("CREATE UNLOGGED TABLE u (n int)")
    pair.catch_up()
    pair.sub.sql("INSERT INTO u VALUES (NULL)")
    pair.pub.sql("ALTER TABLE u ALTER n SET NOT NULL")
    pair.blocked("null values")
    assert pair.sub.value("SELECT count(*) FROM u") == 1


def test_rows_that_row_security_hides_are_sent_too(lab):
    pair = lab.pair(options="run_as_owner = true" if lab.subscriber.major >= 16 else "")
    pair.pub.sql(
        FILLED
        + """ALTER TABLE t OWNER TO alice, ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
             CREATE POLICY few ON t USING (id < 3);
             SET ROLE alice; ALTER TABLE t ADD a float8 DEFAULT random()"""
    )
    pair.converge()


@pytest.mark.parametrize("statement", ["CREATE TABLE u (o oid {})", "ALTER TABLE t ADD o oid {}"])
def test_generated_column_from_tableoid_is_refused(pair, statement):
    error = pair.pub.fails(FILLED + statement.format("GENERATED ALWAYS AS (tableoid) STORED"))
    assert "tableoid" in error.message and error.hint
    pair.converge()


def test_generated_column_from_another_oid_is_refused(pair):
    table = "CREATE TABLE u (r regclass PRIMARY KEY, e e, g bigint GENERATED ALWAYS AS ({}) STORED)"
    pair.pub.sql("CREATE TYPE e AS ENUM ('a')")
    for expression in "r::oid::bigint", "r::bigint", "r::int", "hashenum(e)":
        assert "another OID" in pair.pub.fails(table.format(expression)).message
    pair.pub.sql(table.format("(r = 'pg_class'::regclass)::int") + "; INSERT INTO u VALUES ('u', 'a')")
    pair.converge()


def test_query_never_runs_on_the_subscriber(pair):
    pair.pub.sql(
        """CREATE SEQUENCE calls; CREATE TABLE c AS SELECT nextval('calls');
           ALTER TABLE c ADD n int DEFAULT nextval('calls')"""
    )
    pair.converge()
    assert pair.sub.value("SELECT is_called FROM calls") is False


def test_sending_rows_again_says_how_many_and_why(pair):
    said = pair.pub.notices(FILLED + "ALTER TABLE t ADD luck float8 DEFAULT random()")
    assert re.search(r"NOTICE.*\b50 rows", said) and "luck" in said


@pytest.mark.parametrize("default", ["now()", "42", "lower('X')"])
def test_column_without_a_rewrite_touches_no_row(pair, default):
    pair.pub.sql(FILLED)
    pair.catch_up()
    before = row_versions(pair.pub), row_versions(pair.sub)
    said = pair.pub.notices(f"ALTER TABLE t ADD c text DEFAULT {default}")
    pair.converge()
    assert said == "" and (row_versions(pair.pub), row_versions(pair.sub)) == before


@pytest.mark.parametrize("change", ["ALTER v TYPE text USING to_hex(v)", "ADD g int GENERATED ALWAYS AS (v) STORED"])
def test_rewrite_with_the_same_result_everywhere_sends_no_rows(pair, change):
    pair.pub.sql(FILLED)
    pair.catch_up()
    pair.sub.sql("INSERT INTO t VALUES (0, 0)")
    assert pair.pub.notices(f"ALTER TABLE t {change}") == ""
    pair.catch_up()
    assert pair.sub.sql("DELETE FROM t WHERE id = 0 RETURNING id") == "0"
    pair.converge()


def test_sending_rows_again_fires_no_trigger(pair):
    pair.pub.sql(
        FILLED
        + """CREATE FUNCTION forbid() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE ''fired''; END';
             CREATE TRIGGER each_row BEFORE INSERT OR UPDATE OR DELETE ON t FOR EACH ROW EXECUTE FUNCTION forbid();
             CREATE TRIGGER once AFTER INSERT OR UPDATE OR DELETE OR TRUNCATE ON t EXECUTE FUNCTION forbid()"""
    )
    pair.catch_up()
    pair.both("ALTER TABLE t ENABLE ALWAYS TRIGGER each_row, ENABLE ALWAYS TRIGGER once")
    pair.pub.sql("ALTER TABLE t ADD luck float8 DEFAULT random()")
    pair.converge()


def test_rows_stay_out_of_the_events(pair):
    pair.pub.sql(
        """CREATE TABLE t (id int PRIMARY KEY, s text); INSERT INTO t VALUES (1, 'confidential');
           CREATE TABLE c AS TABLE t; ALTER TABLE t ADD luck float8 DEFAULT random()"""
    )
    pair.converge()
    assert pair.pub.value("SELECT count(*) FROM ddlrepl.ddl_events e WHERE e::text ~ 'confidential'") == 0


def test_sending_rows_again_is_refused_without_deletes(lab):
    pair = lab.pair(scope="FOR ALL TABLES WITH (publish = 'insert, update')")
    error = pair.pub.fails(FILLED + "ALTER TABLE t ADD luck float8 DEFAULT random()")
    assert "delete" in (error.message + error.detail + error.hint).lower() and error.hint
    pair.converge()


def test_sending_rows_again_needs_no_truncate_or_update(lab):
    pair = lab.pair(scope="FOR ALL TABLES WITH (publish = 'insert, delete')")
    pair.pub.sql(FILLED + "ALTER TABLE t ADD luck float8 DEFAULT random()")
    pair.converge()


@pytest.mark.once
@pytest.mark.extension("postgis")
def test_rows_of_an_extension_script_arrive_once(pair):
    pair.pub.sql(
        """BEGIN; CREATE EXTENSION postgis;
           INSERT INTO spatial_ref_sys (srid, auth_name) VALUES (900001, 'ours');
           CREATE TABLE place (id int PRIMARY KEY, g geometry(Point, 4326));
           INSERT INTO place VALUES (1, 'SRID=4326;POINT(1 2)'); COMMIT"""
    )
    pair.converge()
    assert pair.sub.value("SELECT count(*) FROM spatial_ref_sys") > 1000


@pytest.mark.parametrize("column", ["draft", "ARRAY[draft]"])
def test_table_from_a_query_with_a_temporary_type_is_refused(pair, column):
    error = pair.pub.fails(f"CREATE TEMP TABLE draft (n int); CREATE TABLE c AS SELECT {column} FROM draft")
    assert "temporary" in error.message and error.hint
    pair.converge()


@pytest.mark.parametrize("key_type", ["mood", "mood[]", "regclass"])
def test_hash_partitions_on_an_oid_are_refused(pair, key_type):
    error = pair.pub.fails(f"CREATE TYPE mood AS ENUM ('ok'); CREATE TABLE p (k {key_type}) PARTITION BY HASH (k)")
    assert "hash" in error.message and error.hint
    pair.pub.sql("CREATE TABLE p (k mood) PARTITION BY LIST (k)")
    pair.converge()


@pytest.mark.since(18)
def test_generated_column_whose_values_would_be_published_is_refused(lab):
    pair = lab.pair(scope="FOR ALL TABLES WITH (publish_generated_columns = stored)")
    error = pair.pub.fails(FILLED + "ALTER TABLE t ADD g int GENERATED ALWAYS AS (v) STORED")
    assert "publish_generated_columns" in error.hint
    pair.converge()
