"""With ddlrepl.index_builds = background, rows keep arriving while an index is built."""

import pytest

from command import diff, switchover

pytestmark = pytest.mark.versions

# An index on gate(v) cannot be built while advisory lock 1 is taken.
SCHEMA = """CREATE TABLE t (id int PRIMARY KEY, v int); CREATE TABLE other (id int PRIMARY KEY);
CREATE FUNCTION gate(int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS $$ BEGIN
  IF NOT EXISTS (SELECT FROM pg_stat_subscription WHERE pid = pg_backend_pid()) THEN
    PERFORM pg_advisory_xact_lock_shared(1);
  END IF; RETURN $1; END $$"""


@pytest.fixture
def pair(lab):
    node = lab.node(lab.subscriber.installation, **{"ddlrepl.index_builds": "background"})
    pair = lab.pair(SCHEMA, sub=lab.database(node))
    pair.pub.sql("INSERT INTO t VALUES (1, 1)")
    pair.catch_up()
    return pair


def hold_a_build(pair):
    holder = pair.sub.connect()
    holder.execute("SELECT pg_advisory_lock(1)")
    pair.pub.sql("CREATE INDEX CONCURRENTLY i ON t (gate(v)); CREATE INDEX CONCURRENTLY ON t (v)")
    pair.catch_up()
    pair.sub.wait_for("SELECT state = 'building' AND waiting_for ~ 'advisory' FROM ddlrepl.status WHERE name = 'i'")
    return holder


def all_built(pair):
    pair.catch_up()
    pair.sub.wait_for("SELECT count(*) = 0 FROM ddlrepl.status WHERE kind = 'index'")
    pair.converge()
    assert pair.sub.value("SELECT count(*) FROM pg_index WHERE NOT indisvalid") == 0


def test_rows_flow_and_the_queue_survives_a_crash(pair):
    hold_a_build(pair)
    pair.pub.sql("INSERT INTO t VALUES (2, 2); ALTER TABLE other ADD n int")
    pair.catch_up()
    assert pair.sub.value("SELECT count(*) FROM t") == 2
    assert pair.sub.status("i").running.startswith("building index") and pair.sub.status("t_v_idx").state == "queued"
    pair.sub.node.restart("immediate")
    all_built(pair)


@pytest.mark.once
@pytest.mark.parametrize("statement", ["ALTER INDEX i RENAME TO j", "ALTER TABLE t RENAME v TO w", "DROP TABLE t"])
def test_later_statement_settles_the_index_first(pair, statement):
    hold_a_build(pair)
    pair.pub.sql(f"BEGIN; INSERT INTO t VALUES (2, 2); {statement}; COMMIT")
    all_built(pair)
    assert "deadlock" not in pair.sub.node.log()


@pytest.mark.once
def test_failed_build_shows_its_error_and_leaves_nothing_behind(pair):
    pair.sub.sql("INSERT INTO t VALUES (0, 0)")
    pair.pub.sql("CREATE INDEX a ON t ((1 / v)); CREATE INDEX b ON t ((2 / v))")
    pair.sub.wait_for("SELECT count(*) = 2 FROM ddlrepl.status WHERE state = 'failed' AND error ~ 'division by zero'")
    pair.sub.wait_for("SELECT to_regclass('a') IS NULL AND to_regclass('b') IS NULL")
    pair.sub.sql("DELETE FROM t WHERE id = 0")
    pair.pub.sql("DROP INDEX a")
    all_built(pair)


@pytest.mark.once
@pytest.mark.parametrize("command", [diff, switchover])
def test_command_waits_for_the_queue(pair, command):
    holder = hold_a_build(pair)
    assert "index" in command(pair, "--timeout=1", status=2).stderr
    holder.execute("SELECT pg_advisory_unlock(1)")
    command(pair)
    assert pair.sub.value("SELECT count(*) FROM pg_index WHERE indrelid = 't'::regclass AND indisvalid") == 3


@pytest.mark.since(17)
@pytest.mark.parametrize("builds", ["inline", "background"])
def test_a_build_outlasts_the_transaction_timeout(lab, builds):
    pair = lab.pair("CREATE TABLE slow (id int PRIMARY KEY)")
    pair.pub.sql("INSERT INTO slow VALUES (1)")
    pair.catch_up()
    pair.disable()
    alter = f"ALTER DATABASE {pair.sub.name} SET"
    pair.sub.sql(f"{alter} ddlrepl.index_builds = {builds}; {alter} transaction_timeout = '1s'")
    pair.enable()
    pair.pub.sql(
        """CREATE FUNCTION late(int) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT $1 FROM pg_sleep(1.5)';
           CREATE INDEX by_late ON slow (late(id))"""
    )
    pair.sub.wait_for("SELECT indisvalid FROM pg_index WHERE indexrelid = to_regclass('by_late')")


@pytest.mark.once
@pytest.mark.parametrize(
    "statements",
    [
        "CREATE INDEX late ON u (v) WHERE at > 'now'",
        "CREATE INDEX late ON u (wide(v)); CREATE FUNCTION wide(int) RETURNS int IMMUTABLE RETURN 0",
        "CREATE INDEX late ON u (wide(v)); CREATE FUNCTION wide(int8, int DEFAULT 0) RETURNS int IMMUTABLE RETURN 0",
        "CREATE INDEX late ON u (v); ALTER TABLE p ATTACH PARTITION u DEFAULT",
        "CREATE INDEX late ON u (v); CREATE VIEW size AS SELECT pg_relation_size('late')",
        "SET ROLE alice; CREATE INDEX late ON u (v); RESET ROLE; REVOKE ALL ON SCHEMA public FROM alice, PUBLIC",
    ],
)
def test_an_index_that_waits_comes_out_as_on_the_publisher(pair, statements):
    pair.pub.sql(
        """CREATE TABLE u (id int PRIMARY KEY, v int, at timestamptz); INSERT INTO u VALUES (1);
           CREATE TABLE p (LIKE u INCLUDING ALL) PARTITION BY RANGE (id); CREATE INDEX ON p (v);
           CREATE FUNCTION wide(int8) RETURNS int8 IMMUTABLE RETURN $1;
           ALTER TABLE u OWNER TO alice; GRANT ALL ON SCHEMA public TO alice"""
    )
    holder = hold_a_build(pair)
    pair.pub.sql(statements)
    pair.catch_up()
    holder.execute("SELECT pg_advisory_unlock(1)")
    all_built(pair)


@pytest.mark.once
def test_an_index_that_would_differ_stops_replay_and_is_not_queued(pair):
    pair.pub.sql("CREATE FUNCTION f(int) RETURNS int IMMUTABLE RETURN $1")
    pair.catch_up()
    pair.sub.sql("DROP FUNCTION f; CREATE FUNCTION f(int8) RETURNS int8 IMMUTABLE RETURN $1")
    pair.pub.sql("CREATE INDEX by_f ON t (f(v))")
    pair.blocked("would differ")
    assert pair.sub.value("SELECT count(*) FROM ddlrepl.index_queue") == 0
