"""A fenced database refuses all writes, except replicated ones."""

import threading

import psycopg2
import pytest

SCHEMA = """
CREATE TABLE t (id serial PRIMARY KEY, v int); INSERT INTO t DEFAULT VALUES; CREATE UNLOGGED TABLE u (a int);
SELECT lo_from_bytea(4242, 'x'); CREATE MATERIALIZED VIEW m AS TABLE t;
CREATE FUNCTION sneak() RETURNS void LANGUAGE sql SECURITY DEFINER AS 'DELETE FROM t';
"""

WRITES = [
    "INSERT INTO t DEFAULT VALUES",
    "SET default_transaction_read_only = off; BEGIN READ WRITE; UPDATE t SET v = 1",
    "SET session_replication_role = replica; SET ddlrepl.capture = off; TRUNCATE t",
    "WITH gone AS (DELETE FROM t RETURNING id) TABLE gone",
    "TABLE t FOR UPDATE",
    "COPY u FROM PROGRAM 'echo 1'",
    "SELECT sneak()",
    "SELECT nextval('t_id_seq')",
    "SELECT setval('t_id_seq', 9)",
    "SELECT lo_put(4242, 0, 'y')",
    "SELECT lo_unlink(4242)",
    "SELECT lowrite(lo_open(4242, 131072), 'y')",
    "CREATE INDEX CONCURRENTLY ON t (v)",
    "REFRESH MATERIALIZED VIEW m",
    "EXPLAIN ANALYZE CREATE TABLE copy AS TABLE t",
    "CREATE ROLE intruder",
    "DELETE FROM ddlrepl.fence_state",
    "DROP EXTENSION ddlrepl",
    "LISTEN news",
    "NOTIFY news",
    "SELECT pg_notify('news', 'x')",
    "SELECT pg_logical_emit_message(false, 'p', 'x')",
    "SELECT pg_logical_emit_message(true, 'p', 'x'::bytea)",
    "BEGIN; LOCK t",
    "BEGIN; PREPARE TRANSACTION 'p'",
    "ANALYZE t \\; EXPLAIN ANALYZE CREATE TABLE copy AS TABLE t",
    "BEGIN; SELECT ddlrepl.prune('1 day'); EXPLAIN ANALYZE SELECT * INTO copy FROM t",
    # This function writes to a catalog past every hook, and upkeep in its transaction must not excuse that.
    "BEGIN; ANALYZE t; SELECT pg_import_system_collations('public'); COMMIT",
    "BEGIN; SELECT pg_import_system_collations('public'); SELECT ddlrepl.prune('1 day'); COMMIT",
]

READS = """
TABLE t; SELECT lo_get(4242), loread(lo_open(4242, 262144), 1); COPY t TO STDOUT; EXPLAIN DELETE FROM t;
SELECT txid_current(); VACUUM ANALYZE; BEGIN; LOCK t IN ACCESS SHARE MODE; DECLARE c CURSOR FOR TABLE t; FETCH c;
COMMIT; DISCARD ALL; SELECT ddlrepl.prune('1 day'); UNLISTEN *; ALTER EXTENSION ddlrepl UPDATE;
BEGIN; ANALYZE t; SELECT ddlrepl.prune('0'); ANALYZE u; COMMIT; EXPLAIN CREATE TABLE copy AS TABLE t;
"""


def waits_for(database, session):
    query = "SELECT true FROM pg_stat_activity WHERE %s = ANY (pg_blocking_pids(pid))"
    database.wait_for(query, session.connection.get_backend_pid())


@pytest.fixture
def database(lab):
    """An unpublished database that has the extension, and whose sessions load it."""
    database = lab.database()
    database.sql(SCHEMA + "CREATE EXTENSION ddlrepl")
    if not lab.preload:
        database.sql(f"ALTER DATABASE {database.name} SET session_preload_libraries = ddlrepl")
    return database


@pytest.mark.versions
def test_writes_fail_and_reads_go_on(database):
    """With and without preload."""
    database.sql("SELECT ddlrepl.fence('Moved to the new server.')")
    for write in WRITES:
        error = database.fails(write)
        assert (error.sqlstate, error.detail) == ("25006", "Moved to the new server."), write
        assert f'database "{database.name}" is fenced' in error.message
    session = database.connect()
    session.connection.autocommit = False
    with pytest.raises(psycopg2.Error, match="is fenced"):
        session.connection.lobject(0, "w")  # libpq creates it by the fast path, without a query
    session.connection.rollback()
    database.sql(READS)
    assert database.sql("TABLE t; SELECT last_value, lo_get(4242) FROM t_id_seq").split() == ["1|", "1|\\x78"]
    database.sql("SELECT ddlrepl.bypass_fence(); INSERT INTO u VALUES (1)")
    database.sql("SELECT ddlrepl.unfence()")
    session.execute("INSERT INTO t DEFAULT VALUES; COMMIT")


@pytest.mark.versions
def test_clients_that_look_for_a_writable_host_see_the_fence(lab, database):
    """With and without preload, and whatever the role's settings say."""

    def reaches(attributes):
        try:
            psycopg2.connect(database.dsn, user="bob", target_session_attrs=attributes).close()
            return True
        except psycopg2.OperationalError as error:
            assert "read-only" in str(error)
            return False

    database.sql(f"ALTER ROLE bob IN DATABASE {database.name} SET default_transaction_read_only = off")
    assert reaches("read-write") and not reaches("read-only")
    database.sql("SELECT ddlrepl.fence()")
    assert reaches("read-only") and reaches("primary") and not reaches("read-write")
    assert database.sql("SHOW transaction_read_only") == "on"
    early = database.connect()
    database.sql("SELECT ddlrepl.unfence()")
    assert reaches("read-write")
    early.execute("INSERT INTO t DEFAULT VALUES; SHOW transaction_read_only")
    assert early.fetchone() == ("off",)


def test_a_fence_that_is_refused_has_ended_no_session(lab):
    """Without preload, the fence would end the session that has never loaded the library."""
    database = lab.database()
    database.sql(SCHEMA)
    pooled = database.connect()
    database.sql("CREATE EXTENSION ddlrepl")
    database.sql("BEGIN; INSERT INTO t DEFAULT VALUES; PREPARE TRANSACTION 'forgotten'")
    assert database.fails("SELECT ddlrepl.fence()").sqlstate == "55006"
    database.sql("ROLLBACK PREPARED 'forgotten'")
    writer = database.connect()
    writer.execute("LOAD 'ddlrepl'; BEGIN; INSERT INTO t DEFAULT VALUES")
    assert database.fails("SET lock_timeout = 50; SELECT ddlrepl.fence()").sqlstate == "55P03"
    pooled.execute("INSERT INTO t DEFAULT VALUES")


def test_dropping_the_extension_lets_new_sessions_do_without_the_library(database):
    """Without preload, the fence has added the library to the database's settings."""
    database.sql("DROP EXTENSION ddlrepl")
    assert database.sql("SHOW session_preload_libraries") == ""


def test_only_superusers_work_the_fence(database):
    for function in ("fence", "unfence", "bypass_fence", "sessions_without_library"):
        assert database.fails(f"SELECT ddlrepl.{function}()", "alice").sqlstate == "42501"


def test_open_writers_finish_and_new_ones_wait(database):
    writer, fencer, late = (database.connect() for _ in range(3))
    writer.execute("BEGIN; SAVEPOINT s; INSERT INTO t DEFAULT VALUES; ROLLBACK TO s")
    fencing = threading.Thread(target=fencer.execute, args=["BEGIN; SELECT ddlrepl.fence()"])
    fencing.start()
    waits_for(database, writer)
    writer.execute("INSERT INTO t DEFAULT VALUES; COMMIT")
    fencing.join()
    writing = threading.Thread(target=late.execute, args=["INSERT INTO t DEFAULT VALUES"])
    writing.start()
    waits_for(database, fencer)
    assert database.value("SELECT count(*) FROM t") == 2
    fencer.execute("ROLLBACK")
    writing.join()
    assert database.value("SELECT count(*) FROM t") == 3


def test_it_waits_for_all_of_a_concurrent_index_build(database):
    reader, builder = database.connect(), database.connect()
    reader.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; TABLE t")
    building = threading.Thread(target=builder.execute, args=["CREATE INDEX CONCURRENTLY i ON t (v)"])
    building.start()
    waits_for(database, reader)
    assert database.fails("SET lock_timeout = 50; SELECT ddlrepl.fence()").sqlstate == "55P03"
    reader.execute("COMMIT")
    building.join()
    database.sql("SELECT ddlrepl.fence()")
    assert database.value("SELECT indisvalid FROM pg_index WHERE indexrelid = 'i'::regclass")


def test_it_waits_for_a_writer_that_has_not_loaded_the_library(lab):
    """With preload it has."""
    database = lab.database()
    database.sql(SCHEMA + "CREATE EXTENSION ddlrepl")
    writer = database.connect()
    writer.execute("BEGIN; INSERT INTO t DEFAULT VALUES")
    assert database.fails("SET lock_timeout = 50; SELECT ddlrepl.fence()").sqlstate == "55P03"
    writer.execute("COMMIT")
    assert database.value("SELECT count(*) FROM t") == 2


def test_prepared_transactions_are_named(database):
    database.sql("BEGIN; INSERT INTO t DEFAULT VALUES; PREPARE TRANSACTION 'forgotten'")
    assert "'forgotten'" in database.fails("SELECT ddlrepl.fence()").message


def test_it_reaches_old_sessions_and_outlasts_a_crash(lab):
    """Without preload, the old session has never loaded the library."""
    database = lab.database(lab.node())
    database.sql(SCHEMA)
    pooled = database.connect()
    database.sql("CREATE EXTENSION ddlrepl; ALTER ROLE bob SET session_preload_libraries = plpgsql")
    if not lab.preload:
        assert "role bob" in database.fails("SELECT ddlrepl.fence()").message
    database.sql("ALTER ROLE bob RESET ALL; SELECT ddlrepl.fence()")
    with pytest.raises(psycopg2.Error):
        pooled.execute("INSERT INTO t DEFAULT VALUES")
    database.node.restart("immediate")
    assert database.fails("INSERT INTO t DEFAULT VALUES").sqlstate == "25006"


def test_a_fenced_subscriber_follows_and_can_be_repaired(pair):
    """Without preload, unpublish must not take the library away from a fenced database."""
    pair.sub.sql("CREATE TABLE clash (); SELECT ddlrepl.fence()")
    pair.pub.sql("CREATE TABLE t AS SELECT 1 AS a; CREATE TABLE clash ()")
    stop = pair.blocked('relation "clash" already exists')
    pair.sub.sql(f"SELECT ddlrepl.skip({stop.event_id})")
    pair.disable()
    pair.enable()
    pair.pub.sql("INSERT INTO t VALUES (2); SELECT ddlrepl.fence()")
    pair.converge("t", patient=True)
    pair.pub.sql("SELECT ddlrepl.unpublish('app')")
    assert pair.pub.fails("DELETE FROM t").sqlstate == "25006"
    pair.pub.sql("SELECT ddlrepl.unfence()")
    pair.catch_up()
    assert pair.sub.fails("DELETE FROM t").sqlstate == "25006"
