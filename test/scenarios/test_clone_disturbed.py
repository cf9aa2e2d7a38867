"""A clone that meets migrations, or is interrupted, is exact or leaves nothing on the publisher."""

import itertools
import os
import signal
import subprocess
import threading

import psycopg2
import pytest

from command import clone, diff, finish, skip_unless_clonable, slots, start
from harness import wait_until
from harness.programs import clean_environment

pytestmark = pytest.mark.once

# Copying `gate`, the smallest table, waits while the subscriber's advisory lock 1 is taken.
GATE = """
CREATE TABLE gate (id int PRIMARY KEY CHECK (pg_advisory_xact_lock_shared(1) IS NOT NULL)); INSERT INTO gate VALUES (1);
CREATE TYPE mood AS ENUM ('sad', 'fine');
CREATE SCHEMA s;
CREATE TABLE s.a AS SELECT n AS id, 'sad'::mood FROM generate_series(1, 5000) n; ALTER TABLE s.a ADD PRIMARY KEY (id);
CREATE TABLE s.b AS TABLE s.a; ANALYZE;
"""

MIGRATIONS = [
    "CREATE TABLE m{n} AS SELECT g AS id, random() FROM generate_series(1, 200) g",
    "ALTER TABLE m{n} ADD PRIMARY KEY (id), ADD at timestamptz DEFAULT clock_timestamp()",
    "ALTER TABLE pgbench_tellers ADD c{n} int DEFAULT {n}",
    "ALTER TABLE m{n} ALTER id TYPE bigint USING id + 1000",
    "ALTER TABLE m{n} RENAME TO r{n}",
    "UPDATE r{n} SET random = 0 WHERE id % 2 = 0",
    "CREATE INDEX ON r{n} (at)",
    "ALTER TABLE pgbench_tellers DROP c{n}",
    "DROP TABLE IF EXISTS r{old}",
]


@pytest.fixture
def link(lab):
    skip_unless_clonable(lab)
    return lab.link()


def clone_up_to_the_gate(pair):
    pair.pub.sql(GATE)
    pair.publish()
    gate = pair.sub.connect()
    gate.execute("SELECT pg_advisory_lock(1)")
    process = start(pair, "clone", environment={"TMPDIR": str(pair.sub.node.folder)})
    pair.sub.wait_for("SELECT true FROM pg_locks WHERE locktype = 'advisory' AND NOT granted AND objid = 1")
    return process, gate.connection.close


def test_ddl_during_the_copy(link):
    process, open_gate = clone_up_to_the_gate(link)
    link.pub.sql("ALTER SCHEMA s RENAME TO r; CREATE TABLE new AS TABLE r.a; DELETE FROM r.a WHERE id < 10")
    statements = ["ALTER TABLE r.a ALTER id TYPE bigint USING id * 2", "DROP TABLE r.b"]
    threads = [threading.Thread(target=link.pub.sql, args=[statement]) for statement in statements]
    for thread in threads:
        thread.start()
    link.pub.wait_for("SELECT count(*) = 2 FROM pg_locks WHERE mode = 'AccessExclusiveLock' AND NOT granted")
    open_gate()
    finish(process)
    for thread in threads:
        thread.join()
    link.converge()
    assert link.sub.value("SELECT min(id) FROM r.a") == 20 and not link.sub.has("r.b")


def test_a_type_that_changes_during_the_copy_is_not_copied_wrongly(link):
    process, open_gate = clone_up_to_the_gate(link)
    rename = "ALTER TYPE mood RENAME VALUE '{}' TO '{}';"
    link.pub.sql(rename.format("sad", "x") + rename.format("fine", "sad") + rename.format("x", "fine"))
    open_gate()
    assert "type public.mood changed on the publisher" in finish(process, 2).stderr
    assert slots(link) == []


def test_a_truncation_just_after_the_snapshot_is_retried(link):
    link.pub.sql("CREATE TABLE t AS SELECT 1 AS a")
    link.publish()
    first, second, third = (link.pub.connect() for _ in range(3))

    def wait_for_the_clone_to_queue_behind(session):
        query = "SELECT true FROM pg_stat_activity WHERE %s = ANY (pg_blocking_pids(pid))"
        link.pub.wait_for(query, session.connection.get_backend_pid())

    # A new slot waits for the running transactions twice, and not for those that start later.
    first.execute("BEGIN; SELECT txid_current()")
    process = start(link, "clone", "--lock-timeout=600")
    wait_for_the_clone_to_queue_behind(first)
    second.execute("BEGIN; SELECT txid_current()")
    first.execute("COMMIT")
    wait_for_the_clone_to_queue_behind(second)
    third.execute("BEGIN; TRUNCATE t; INSERT INTO t VALUES (2)")
    second.execute("COMMIT")
    wait_for_the_clone_to_queue_behind(third)
    third.execute("COMMIT")
    assert "schema changed while it was being read; trying again" in finish(process).stderr
    link.converge()


def test_a_long_migration_is_waited_out(link):
    link.pub.sql("CREATE TABLE t AS SELECT 1 AS a")
    link.publish()
    migration = link.pub.connect()
    migration.execute("BEGIN; CREATE TABLE u AS SELECT 2 AS b")
    process = start(link, "clone", "--lock-timeout=1")
    assert "trying again" in process.stderr.readline()
    migration.execute("DROP TABLE t; COMMIT")
    finish(process)
    link.converge()


@pytest.mark.parametrize("free_slots", [1, 2])
def test_ctrl_c_leaves_no_slot_and_says_how_to_start_again(lab, link, free_slots):
    pair = lab.link(lab.database(lab.node(max_replication_slots=free_slots)), link.sub)
    process, open_gate = clone_up_to_the_gate(pair)
    assert len(slots(pair)) == 1
    process.send_signal(signal.SIGINT)
    error = finish(process, 2).stderr
    assert "interrupted" in error and "run the same command" in error
    assert slots(pair) == [] and not list(pair.sub.node.folder.glob("ddlrepl-clone-*"))
    open_gate()
    clone(pair)
    pair.converge()


def test_ctrl_c_while_the_slot_is_being_made(link):
    link.publish()
    link.pub.connect().execute("BEGIN; SELECT txid_current()")
    process = start(link, "clone", "--lock-timeout=600")
    wait_until(lambda: slots(link), "the slot")
    process.send_signal(signal.SIGINT)
    assert "Nothing has been changed" in finish(process, 2).stderr
    assert slots(link) == []


def test_even_a_kill_leaves_no_slot(link):
    process, _ = clone_up_to_the_gate(link)
    process.kill()
    finish(process, -signal.SIGKILL)
    assert wait_until(lambda: slots(link) == [], "the slot to go")


def test_a_failed_copy_leaves_no_slot(link):
    link.pub.sql(f"CREATE TABLE t (a int CHECK (current_database() = '{link.pub.name}')); INSERT INTO t VALUES (1)")
    link.pub.sql("CREATE TABLE u AS SELECT generate_series(1, 100000)")
    link.publish()
    error = clone(link, "--jobs=2", status=2).stderr
    assert "could not copy public.t" in error and "violates check constraint" in error and "partial copy" in error
    assert slots(link) == []


def test_under_pgbench_and_migrations(lab, link):
    """CLONE_SCALE=70 CLONE_ROUNDS=10 clones a database of 1 GB ten times."""
    installation = link.pub.node.installation
    installation.run("pgbench", "--initialize", "--quiet", "--scale", os.environ.get("CLONE_SCALE", 1), link.pub.dsn)
    link.publish()
    session = link.pub.connect()
    steps = (step.format(n=n, old=n - 3) for n in itertools.count(3) for step in MIGRATIONS)

    def migrate(stop, errors):
        try:
            while not stop.wait(0.02):
                session.execute(next(steps))
        except psycopg2.Error as error:
            errors.append(error)

    for _ in range(int(os.environ.get("CLONE_ROUNDS", 1))):
        pair = lab.link(link.pub)
        stop, errors = threading.Event(), []
        migrations = threading.Thread(target=migrate, args=[stop, errors])
        load = ["--no-vacuum", "--client=2", "--rate=200", "--time=3600", pair.pub.dsn]
        with subprocess.Popen([installation.program("pgbench"), *load], env=clean_environment()) as pgbench:
            migrations.start()
            try:
                clone(pair, "--jobs=2")
                pair.sub.wait_for("SELECT count(*) > 20 FROM ddlrepl.replay_log", seconds=600)
                assert pgbench.poll() is None
            finally:
                stop.set()
                migrations.join()
                pgbench.terminate()
        assert not errors
        pair.pub.wait_for("SELECT count(*) = 0 FROM pg_stat_activity WHERE application_name = 'pgbench'")
        assert diff(pair, "--data").stdout == "no differences\n"
        pair.sub.sql(f"DROP SUBSCRIPTION {pair.subscription}; DROP TABLE pgbench_accounts")
