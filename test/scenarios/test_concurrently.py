"""Statements that commit more than once, and transactions that a subscriber applies before they commit."""

import hashlib

import pytest
from background import Background, begin
from command import diff, differences

pytestmark = pytest.mark.versions

KEYED = "CREATE TABLE t (id int PRIMARY KEY, gone int, v int); ALTER TABLE t DROP gone"
PARTITIONED = """CREATE TABLE p (id int PRIMARY KEY, v int) PARTITION BY RANGE (id);
                 CREATE TABLE c PARTITION OF p FOR VALUES FROM (0) TO (100000); INSERT INTO p VALUES (0, 0)"""
DETACH = "ALTER TABLE p DETACH PARTITION c"
VIA_ROOT = "FOR ALL TABLES WITH (publish_via_partition_root)"


def two_phase_pair(lab, **arguments):
    pair = lab.pair(options="two_phase = true", **arguments)
    pair.sub.wait_for("SELECT subtwophasestate = 'e' FROM pg_subscription WHERE subname = %s", pair.subscription)
    return pair


def parallel_pair(lab, **arguments):
    pub = lab.database(lab.node(logical_decoding_work_mem="64kB", shared_preload_libraries="ddlrepl"))
    return lab.pair(options="streaming = parallel", pub=pub, **arguments)


class Prepared:
    """A transaction that the subscriber has applied, and that commits later."""

    make_pair = staticmethod(two_phase_pair)

    def __init__(self, pair, table):
        self.pair = pair
        pair.pub.sql(f"BEGIN; INSERT INTO {table} VALUES (7, 7); PREPARE TRANSACTION 'g'")

    def commit(self):
        self.pair.pub.sql("COMMIT PREPARED 'g'")


class Streamed:
    """The same, by a parallel worker."""

    make_pair = staticmethod(parallel_pair)

    def __init__(self, pair, table):
        self.session = begin(pair.pub, f"INSERT INTO {table} SELECT n, n FROM generate_series(7, 3000) n")
        pair.pub.query("SELECT txid_current()")  # Its commit flushes the rows.
        pair.sub.wait_for("SELECT count(*) FROM pg_locks WHERE relation = %s::regclass", table)

    def commit(self):
        self.session.execute("COMMIT")


EARLY = pytest.mark.parametrize(
    "early", [pytest.param(Prepared, marks=pytest.mark.since(15)), pytest.param(Streamed, marks=pytest.mark.since(16))]
)


def test_duplicate_while_a_unique_index_is_dropped(pair):
    pair.pub.sql(f"{KEYED}; CREATE UNIQUE INDEX u ON t (v); INSERT INTO t VALUES (1, 1)")
    first = begin(pair.pub, "TABLE t")
    drop = Background(pair.pub, "DROP INDEX CONCURRENTLY u")
    second = begin(pair.pub, "TABLE t")
    first.execute("COMMIT")
    assert drop.waits(behind=second)
    pair.pub.sql("INSERT INTO t VALUES (2, 1)")
    second.execute("COMMIT")
    drop.finish()
    pair.converge()


def leave_detach_pending(pair):
    pair.pub.sql(PARTITIONED)
    reader = begin(pair.pub, "TABLE p")
    Background(pair.pub, f"{DETACH} CONCURRENTLY").cancel()
    reader.execute("COMMIT")


@pytest.mark.parametrize(
    "then", [f"ALTER TABLE p DROP v; {DETACH} FINALIZE", "INSERT INTO c VALUES (1)", "DROP TABLE p"]
)
def test_cancelled_detach(pair, then):
    leave_detach_pending(pair)
    pair.pub.sql(then)
    pair.converge()


def test_concurrent_detach_keeps_a_check_and_its_comment(pair):
    pair.pub.sql(
        f"""{PARTITIONED}; ALTER TABLE c ADD CONSTRAINT k CHECK (id >= 0 AND id < 9);
            COMMENT ON CONSTRAINT k ON c IS 'kept'; {DETACH} CONCURRENTLY"""
    )
    pair.converge()


def test_pending_partition_refuses_what_would_crash_the_server(lab):
    pair = lab.pair(scope=VIA_ROOT)
    leave_detach_pending(pair)
    for write in ["INSERT INTO c VALUES (1)", "UPDATE c SET v = 1", "TRUNCATE c", "COPY c FROM stdin;\n1\t1\n\\."]:
        assert "detach is pending" in pair.pub.fails(write).message
    pair.converge()
    pair.pub.sql(f"{DETACH} FINALIZE; INSERT INTO c VALUES (1)")
    triggers = "SELECT FROM pg_trigger WHERE tgrelid = 'c'::regclass AND tgfoid <> 'ddlrepl.on_truncate'::regproc"
    assert not pair.pub.query(triggers)
    pair.converge()


@pytest.mark.once
def test_diff_sees_a_detach_that_is_pending_on_one_side(pair):
    leave_detach_pending(pair)
    diff(pair)
    pair.sub.sql("UPDATE pg_inherits SET inhdetachpending = false")
    assert differences(pair) == [("changed", "table", "public.c", "detach")]


def test_concurrent_build_holds_its_table_until_it_commits(pair):
    pair.pub.sql(
        f"""{KEYED};
            CREATE FUNCTION linger() RETURNS event_trigger LANGUAGE plpgsql
              AS 'BEGIN PERFORM pg_advisory_xact_lock(1); END';
            CREATE EVENT TRIGGER linger ON ddl_command_end WHEN TAG IN ('CREATE INDEX') EXECUTE FUNCTION linger()"""
    )
    gate = pair.pub.connect()
    gate.execute("SELECT pg_advisory_lock(1)")
    build = Background(pair.pub, "CREATE INDEX CONCURRENTLY ON t (v)")
    assert build.waits(behind=gate)
    conversion = Background(pair.pub, "ALTER TABLE t ALTER v TYPE numeric")
    gate.execute("SELECT pg_advisory_unlock(1)")
    build.finish()
    conversion.finish()
    pair.converge()
    assert pair.pub.value("SELECT count(*) FROM pg_locks WHERE relation = 't'::regclass") == 0


@pytest.mark.parametrize("change", ["ALTER TABLE p DROP v", "CREATE INDEX ON p (v)", "ALTER TABLE p RENAME v TO w"])
def test_old_snapshot_reaches_a_pending_partition(pair, change):
    pair.pub.sql(PARTITIONED)
    migration = begin(pair.pub, "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; INSERT INTO p VALUES (1)")
    detach = Background(pair.pub, f"{DETACH} CONCURRENTLY")
    migration.execute(f"{change}; COMMIT")
    detach.finish()
    pair.converge()


def test_detach_beside_a_writer_whose_rows_go_by_the_root(lab):
    pair = lab.pair(scope=VIA_ROOT)
    pair.pub.sql(PARTITIONED)
    writer = begin(pair.pub, "INSERT INTO p VALUES (1)")
    detach = Background(pair.pub, f"{DETACH} CONCURRENTLY")
    writer.execute("COMMIT")
    detach.finish()
    pair.pub.sql("INSERT INTO c VALUES (2)")
    pair.converge()


@EARLY
@pytest.mark.parametrize("name", ["i", ""], ids=["named", "unnamed"])
def test_index_is_built_after_an_early_transaction(lab, early, name):
    pair = early.make_pair(lab)
    pair.pub.sql(KEYED)
    pair.catch_up()
    old_snapshot = begin(pair.pub, "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; SELECT 1")
    build = Background(pair.pub, f"CREATE UNIQUE INDEX CONCURRENTLY {name} ON t ((t.v + 1)) WHERE v > 0")
    transaction = early(pair, "t")
    old_snapshot.execute("COMMIT")
    build.finish()
    pair.pub.sql(f"COMMENT ON INDEX {name or 't_expr_idx'} IS 'not built yet'")
    pair.catch_up()
    transaction.commit()
    pair.pub.sql("INSERT INTO t VALUES (1, 1)")
    pair.converge()
    assert pair.sub.value("SELECT bool_and(indisvalid) FROM pg_index WHERE indrelid = 't'::regclass")


@EARLY
@pytest.mark.parametrize("statement", ["DROP INDEX CONCURRENTLY i", f"{DETACH} CONCURRENTLY"], ids=["drop", "detach"])
def test_first_commit_passes_an_early_transaction(lab, early, statement):
    pair = early.make_pair(lab)
    pair.pub.sql(f"{PARTITIONED}; CREATE INDEX i ON c (v)")
    pair.catch_up()
    transaction = early(pair, "c")
    running = Background(pair.pub, statement)
    pair.catch_up()
    transaction.commit()
    running.finish()
    pair.converge()


@pytest.mark.since(15)
@pytest.mark.parametrize("restarts", [False, True])
def test_transaction_is_prepared_while_a_table_is_copied(lab, restarts):
    pair = two_phase_pair(lab, scope="")
    # The index makes the subscriber's copy wait, after it has taken its snapshot.
    pair.both(
        """CREATE FUNCTION pause(int) RETURNS int IMMUTABLE LANGUAGE plpgsql
             AS 'BEGIN PERFORM pg_catalog.pg_advisory_xact_lock_shared(1); RETURN $1; END';
           CREATE TABLE t (id int PRIMARY KEY, v int); CREATE INDEX ON t (pause(v))"""
    )
    gate = begin(pair.sub, "SELECT pg_advisory_xact_lock(1)")
    pair.pub.sql("INSERT INTO t VALUES (1, 1); ALTER PUBLICATION app ADD TABLE t")
    pair.sub.wait_for("SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND NOT granted")
    if restarts:
        pair.sub.query("SELECT pg_terminate_backend(%s)", pair.worker_pid())
    transaction = Prepared(pair, "t")
    pair.sub.wait_for("SELECT count(*) FROM pg_prepared_xacts")
    gate.execute("COMMIT")
    pair.catch_up()
    pair.sub.sql("INSERT INTO t VALUES (-1, 0)")
    transaction.commit()
    if restarts and not lab.preload:
        pair.in_state("gap", 'table "public.t" may lack the rows')
        pair.pub.sql("SELECT ddlrepl.send_probe()")
        pair.catch_up()
    pair.catch_up()
    assert pair.sub.sql("DELETE FROM t WHERE id = -1 RETURNING id") == "-1"
    pair.converge("t")
    pair.in_state("streaming")


@pytest.mark.since(16)
def test_table_joins_in_a_transaction_that_is_applied_in_parallel(lab):
    pair = parallel_pair(lab, scope="")
    pair.pub.sql(
        f"""{KEYED}; INSERT INTO t VALUES (0);
            BEGIN; ALTER PUBLICATION app ADD TABLE t; INSERT INTO t SELECT generate_series(1, 5000); COMMIT"""
    )
    pair.converge("t")


@pytest.mark.versions
@pytest.mark.parametrize(
    "statement", ["CREATE INDEX CONCURRENTLY ON leaf (id)", "ALTER TABLE root DETACH PARTITION leaf CONCURRENTLY"]
)
def test_long_state_is_read_between_transactions(lab, pair, statement):
    """What subscribers know of the database's grants is long enough here to be stored out of line."""
    roles = [f"r{hashlib.sha224(bytes([number])).hexdigest()}" for number in range(150)]
    for side in (pair.pub, pair.sub):
        side.query("".join(f"CREATE ROLE {role};" for role in roles))
    pair.pub.sql(
        f"""CREATE TABLE root (id int) PARTITION BY LIST (id); CREATE TABLE leaf PARTITION OF root FOR VALUES IN (1);
            GRANT CONNECT ON DATABASE {pair.pub.name} TO {', '.join(roles)}"""
    )
    pair.pub.sql(statement)
    pair.converge()


@pytest.mark.parametrize("how", ["", "CONCURRENTLY"])
def test_reindex_that_fails_half_way_sends_what_it_has_done(pair, how):
    pair.both("SET allow_in_place_tablespaces = on; CREATE TABLESPACE half_way LOCATION ''")
    pair.pub.sql(
        """CREATE FUNCTION f(int) RETURNS int IMMUTABLE LANGUAGE sql
             AS $$SELECT $1 / coalesce(current_setting('app.divisor', true)::int, 1)$$;
           CREATE TABLE p (id int) PARTITION BY LIST (id); CREATE INDEX ON p (f(id));
           CREATE TABLE a PARTITION OF p FOR VALUES IN (1); CREATE TABLE b PARTITION OF p FOR VALUES IN (2);
           INSERT INTO p VALUES (2)"""
    )
    where = "SELECT indexname, tablespace FROM pg_indexes WHERE indexname ~ '^[ab]_f_idx$' ORDER BY 1"
    assert pair.pub.fails(f"SET app.divisor = 0; REINDEX (TABLESPACE half_way) TABLE {how} p").sqlstate == "22012"
    pair.catch_up()
    assert pair.sub.query(where) == pair.pub.query(where) == [("a_f_idx", "half_way"), ("b_f_idx", None)]
