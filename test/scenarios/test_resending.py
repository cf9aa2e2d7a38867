"""Sending rows again leaves the publisher's table alone, and the subscriber takes them whatever it has added."""

import psycopg2
import pytest

from harness.cases import scripts

FILLED = "CREATE TABLE t (id int PRIMARY KEY, v int); INSERT INTO t SELECT g, g FROM generate_series(1, 50) g;"
LUCK = "ALTER TABLE t ADD luck float8 DEFAULT random();"
LONG_TEXT = "(SELECT string_agg(md5(g::text), '') FROM generate_series(1, 500) g)"
STORAGE = "SELECT pg_relation_filenode('t'), array_agg((ctid, xmin)::text ORDER BY id) FROM t"
LEFTOVERS = "SELECT relname FROM pg_class WHERE relnamespace = 'ddlrepl'::regnamespace AND relname ~ '^kept_'"


@pytest.fixture
def scoped(lab):
    """A pair that publishes the schema s and the partitioned table p, with t outside."""
    before = "CREATE SCHEMA s; CREATE TABLE p (id int PRIMARY KEY, v int) PARTITION BY RANGE (id)"
    pair = lab.pair(before, "FOR TABLE p", "schemas => '{s}'")
    pair.pub.sql(FILLED)
    return pair


@pytest.mark.versions
@pytest.mark.parametrize("statement", ["ALTER TABLE t SET SCHEMA s", "ALTER TABLE p ATTACH PARTITION t DEFAULT"])
def test_table_that_enters_keeps_its_rows_for_an_older_snapshot(scoped, statement):
    reader = scoped.pub.connect()
    reader.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SET search_path = public, s; SELECT 1")
    before = scoped.pub.query(STORAGE)
    scoped.pub.sql(statement)
    reader.execute(STORAGE)
    assert reader.fetchall() == before
    reader.execute("COMMIT")
    scoped.converge("s.t" if "SCHEMA" in statement else "t")


def test_pending_foreign_key_check_still_fails(scoped):
    error = scoped.pub.fails(
        """ALTER TABLE t ADD FOREIGN KEY (v) REFERENCES t DEFERRABLE INITIALLY DEFERRED; DELETE FROM t WHERE id < 9;
           BEGIN; INSERT INTO t VALUES (51, 999); ALTER TABLE t SET SCHEMA s; INSERT INTO s.t VALUES (52, 9); COMMIT"""
    )
    assert error.sqlstate == "23503"


def test_referencing_table_may_have_pending_checks(pair):
    pair.pub.sql(
        FILLED
        + """CREATE TABLE o (id int PRIMARY KEY); INSERT INTO o VALUES (1);
             CREATE TABLE r (t int REFERENCES t, o int REFERENCES o DEFERRABLE INITIALLY DEFERRED);
             INSERT INTO r VALUES (1, 1), (2, 1); DELETE FROM r WHERE t = 1; BEGIN; INSERT INTO r VALUES (3, 1);
             ALTER TABLE t ALTER id TYPE bigint, ADD luck float8 DEFAULT random(); COMMIT"""
    )
    pair.converge()


@pytest.mark.versions
def test_cursor_reads_on_after_a_resend_that_is_cancelled_half_way(pair):
    pair.pub.sql(f"CREATE TABLE t AS SELECT id, {LONG_TEXT} AS v FROM generate_series(1, 300) id")
    session = pair.pub.connect()
    session.execute("BEGIN; DECLARE c CURSOR FOR SELECT id, length(v || '') FROM t; FETCH 1 c; SAVEPOINT s")
    # Wherever the cancel strikes, the result must be the same.
    for milliseconds in (5, 10, 15, 20, 30, 40, 60):
        with pytest.raises(psycopg2.errors.QueryCanceled):
            session.execute(
                f"SET LOCAL statement_timeout = {milliseconds}; SELECT ddlrepl.resync('t') FROM generate_series(1, 999)"
            )
        session.execute("ROLLBACK TO s")
        session.execute("FETCH 20 c")
        assert [length for _, length in session.fetchall()] == [16000] * 20
    session.execute("FETCH ALL c")
    assert session.rowcount == 159
    session.execute("COMMIT")
    pair.converge()


def test_truncate_that_is_rolled_back_loses_nothing(pair):
    pair.pub.sql(FILLED + "BEGIN; SELECT ddlrepl.resync('t'); TRUNCATE t; ROLLBACK")
    assert pair.pub.value("SELECT count(*) FROM t") == 50
    pair.converge()


def test_serializable_sessions_do_not_conflict_with_a_resend(pair):
    pair.pub.sql(FILLED + "CREATE TABLE other (id int PRIMARY KEY)")
    reader, sender = pair.pub.connect(), pair.pub.connect()
    reader.execute("BEGIN ISOLATION LEVEL SERIALIZABLE; TABLE t; INSERT INTO other VALUES (1)")
    sender.execute("BEGIN ISOLATION LEVEL SERIALIZABLE; TABLE other; SELECT ddlrepl.resync('t'); COMMIT")
    reader.execute("TABLE t; COMMIT")
    pair.converge()


def test_grant_and_resend_do_not_wait_for_each_other(pair):
    pair.pub.sql(FILLED)
    first = pair.pub.connect()
    first.execute("BEGIN; SELECT ddlrepl.resync('t')")
    pair.pub.sql("SET lock_timeout = '5s'; GRANT SELECT ON t TO bob")
    first.execute("COMMIT")
    pair.converge()


@pytest.mark.versions
def test_long_values_arrive_in_a_streamed_transaction_with_a_rollback(lab):
    pair = lab.pair(options=f"streaming = {'parallel' if lab.subscriber.major >= 16 else 'on'}")
    pair.pub.sql(f"ALTER DATABASE {pair.pub.name} SET logical_decoding_work_mem = 64")
    pair.disable()
    pair.enable()
    pair.pub.sql(
        FILLED
        + f"""ALTER TABLE t ADD big text; UPDATE t SET big = {LONG_TEXT}; ALTER TABLE t ADD CHECK (v < 0) NOT VALID;
              BEGIN; SAVEPOINT s; {LUCK} ROLLBACK TO s; {LUCK} COMMIT"""
    )
    pair.converge()


def test_many_partitions_are_sent(pair):
    pair.pub.sql(
        "CREATE TABLE t (id int) PARTITION BY LIST (id);"
        + "".join(f"CREATE TABLE t{n} PARTITION OF t FOR VALUES IN ({n});" for n in range(130))
    )
    pair.pub.sql(f"INSERT INTO t SELECT generate_series(0, 129); {LUCK}")
    pair.converge()


@pytest.mark.versions
@scripts(
    """
== check that is not valid
ALTER TABLE t ADD CHECK (v > 9) NOT VALID;
== check whose function has been replaced
CREATE FUNCTION ok(int) RETURNS bool IMMUTABLE LANGUAGE sql AS 'SELECT true'; ALTER TABLE t ADD CHECK (ok(v));
CREATE OR REPLACE FUNCTION ok(int) RETURNS bool IMMUTABLE LANGUAGE sql AS 'SELECT $1 > 9';
== check that the clock has overtaken
ALTER TABLE t ADD due timestamptz; BEGIN; UPDATE t SET due = now(); ALTER TABLE t ADD CHECK (due >= now()); COMMIT;
== domain
CREATE DOMAIN d AS int; CREATE DOMAIN dd AS d; ALTER TABLE t ALTER v TYPE dd;
ALTER DOMAIN d ADD CHECK (VALUE > 9) NOT VALID;
== domain inside an array of rows
CREATE DOMAIN d AS int; CREATE TYPE pair AS (n d); ALTER TABLE t ADD p pair[]; UPDATE t SET p = ARRAY[ROW(v)::pair];
ALTER DOMAIN d ADD CHECK (VALUE > 9) NOT VALID;
== NOT NULL that is not valid (since 18)
UPDATE t SET v = NULL WHERE id = 1; ALTER TABLE t ADD CONSTRAINT filled NOT NULL v NOT VALID;
"""
)
def test_rows_are_accepted_under_checks_that_they_fail(pair, script):
    pair.pub.sql(FILLED + script + "SELECT ddlrepl.resync('t')")
    pair.converge()


def test_checks_hold_again_after_the_rows(pair):
    pair.pub.sql(FILLED + "ALTER TABLE t ADD CHECK (v > 9) NOT VALID;" + LUCK)
    pair.converge()
    assert pair.sub.fails("INSERT INTO t VALUES (0, 0)").sqlstate == "23514"


def add_own_columns(pair, table="t"):
    pair.catch_up()
    pair.sub.sql(
        f"""ALTER TABLE {table} ADD note text DEFAULT 'new', ADD n serial,
              ADD twice int GENERATED ALWAYS AS (n * 2) STORED;
            UPDATE {table} SET note = CASE v WHEN 1 THEN NULL WHEN 2 THEN {LONG_TEXT} ELSE 'row ' || v END"""
    )
    return own_values(pair, table)


def own_values(pair, table="t"):
    return pair.sub.query(f"SELECT v, note, n, twice FROM {table} ORDER BY n")


@pytest.mark.versions
@pytest.mark.parametrize(
    "before, statement",
    [
        ("", LUCK),
        ("", "SELECT ddlrepl.resync('t')"),
        ("", "ALTER TABLE t ALTER id TYPE bigint, ADD luck float8 DEFAULT random()"),
        ("", "ALTER TABLE t ALTER id TYPE int USING 51 - id, ADD luck float8 DEFAULT random()"),
        ("", "ALTER TABLE t SET UNLOGGED; ALTER TABLE t SET LOGGED"),
        ("ALTER TABLE t DROP id; UPDATE t SET v = v % 5", LUCK),
    ],
)
def test_subscriber_keeps_the_values_of_its_own_columns(pair, before, statement):
    pair.pub.sql(FILLED + before)
    values = add_own_columns(pair)
    pair.pub.sql(statement)
    pair.catch_up()
    assert own_values(pair) == values
    assert pair.sub.column(LEFTOVERS) == []
    pair.sub.sql("ALTER TABLE t DROP twice, DROP note, DROP n")
    pair.converge()


@pytest.mark.parametrize("options", ["", "WITH (publish_via_partition_root)"])
def test_own_columns_of_a_partitioned_table_are_kept(lab, options):
    pair = lab.pair(scope=f"FOR ALL TABLES {options}")
    pair.pub.sql(
        """CREATE TABLE t (id int PRIMARY KEY, v int) PARTITION BY LIST (id);
           CREATE TABLE a PARTITION OF t FOR VALUES IN (1, 2); CREATE TABLE b PARTITION OF t DEFAULT;
           INSERT INTO t SELECT g, g FROM generate_series(1, 5) g"""
    )
    values = add_own_columns(pair)
    pair.pub.sql(LUCK)
    pair.catch_up()
    assert own_values(pair) == values


def test_own_values_that_no_key_could_bring_back_stop_replay(pair):
    pair.pub.sql(FILLED + "UPDATE t SET v = 7")
    pair.catch_up()
    pair.sub.sql("ALTER TABLE t ADD note text; UPDATE t SET note = id")
    pair.pub.sql("ALTER TABLE t ALTER id TYPE uuid USING gen_random_uuid()")
    pair.blocked('"note"')
    pair.sub.sql("ALTER TABLE t DROP note")
    pair.converge(patient=True)


def test_resync_mends_a_table_through_foreign_keys_without_blocking_readers(pair):
    pair.pub.sql(FILLED + "CREATE TABLE r (t int PRIMARY KEY REFERENCES t ON DELETE CASCADE); INSERT INTO r VALUES (1)")
    pair.catch_up()
    pair.sub.sql("UPDATE t SET v = 0 WHERE id = 1; DELETE FROM t WHERE id = 2; INSERT INTO t VALUES (0, 0)")
    session = pair.pub.connect()
    session.execute("BEGIN; INSERT INTO t VALUES (51); SELECT ddlrepl.resync('t'); DELETE FROM t WHERE id = 3")
    assert pair.pub.sql("SELECT count(*) FROM t") == "50"
    session.execute("COMMIT")
    pair.converge()


@pytest.mark.parametrize(
    "script, sqlstate",
    [
        ("SELECT ddlrepl.resync(NULL)", "22004"),
        ("SELECT ddlrepl.resync(1)", "42P01"),
        ("SELECT ddlrepl.resync('t_pkey')", "42809"),
        ("SELECT ddlrepl.resync('pg_class')", "55000"),
        ("SELECT ddlrepl.resync('ddlrepl.ddl_events')", "55000"),
        ("CREATE UNLOGGED TABLE u (); SELECT ddlrepl.resync('u')", "55000"),
        ("SELECT ddlrepl.unpublish('app'); SELECT ddlrepl.resync('t')", "55000"),
        ("ALTER PUBLICATION app SET (publish = 'insert'); SELECT ddlrepl.resync('t')", "55000"),
        ("SET ddlrepl.max_resend_size = 0; SELECT ddlrepl.resync('t')", "53400"),
        ("SET ROLE alice; SELECT ddlrepl.resync('t')", "42501"),
    ],
)
@pytest.mark.once
def test_resync_refuses(lab, script, sqlstate):
    pair = lab.link()
    pair.publish()
    assert pair.pub.fails(FILLED + script).sqlstate == sqlstate


def test_limit_refuses_a_statement_before_it_computes_anything(pair):
    pair.pub.sql(FILLED + "CREATE SEQUENCE calls")
    error = pair.pub.fails("SET ddlrepl.max_resend_size = '1kB'; ALTER TABLE t ADD n int DEFAULT nextval('calls')")
    assert "max_resend_size" in error.message and "batches" in error.hint
    assert pair.pub.value("SELECT is_called FROM calls") is False
    pair.pub.sql(
        """SET ddlrepl.max_resend_size = '1kB'; ALTER TABLE t ADD at timestamptz DEFAULT now();
           ALTER TABLE t ALTER v TYPE text USING md5(v::text); SET ddlrepl.max_resend_size = '1MB';"""
        + LUCK
    )
    pair.converge()
