"""A clone that was cut short is finished by the same command, and a large table is split among the jobs."""

import signal

import pytest

from command import clone, diff, finish, installation_for, skip_unless_clonable, slots, start, switchover
from harness import wait_until
from test_clone import EVERY_KIND, wrap_programs

pytestmark = pytest.mark.once

TABLES = """
CREATE TYPE mood AS ENUM ('sad', 'fine'); CREATE TYPE size AS ENUM ('small');
CREATE TABLE calm (id serial PRIMARY KEY, mood mood DEFAULT 'fine'); CREATE INDEX by_mood ON calm (mood);
CREATE TABLE busy (id int PRIMARY KEY REFERENCES calm); CREATE TABLE altered (id int PRIMARY KEY);
CREATE TABLE sized (size size); CREATE TABLE granted (id int); CREATE TABLE gone (id int);
CREATE TABLE parts (id int PRIMARY KEY) PARTITION BY RANGE (id);
CREATE TABLE part PARTITION OF parts FOR VALUES FROM (0) TO (100);
CREATE VIEW both_ AS SELECT * FROM calm JOIN altered USING (id);
INSERT INTO calm SELECT generate_series(1, 50); INSERT INTO sized VALUES ('small');
INSERT INTO busy SELECT id FROM calm; INSERT INTO altered TABLE busy; INSERT INTO granted TABLE busy;
INSERT INTO gone TABLE busy; INSERT INTO parts TABLE busy; GRANT SELECT ON granted TO bob;
CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE $$fired$$; END';
CREATE TRIGGER refuse BEFORE INSERT ON busy EXECUTE FUNCTION refuse(); ALTER TABLE busy ENABLE REPLICA TRIGGER refuse;
ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO alice;
ALTER DEFAULT PRIVILEGES REVOKE EXECUTE ON FUNCTIONS FROM PUBLIC;
"""

MEANWHILE = """
UPDATE busy SET id = id WHERE id = 1; DELETE FROM busy WHERE id = 2; ALTER TABLE altered ADD note text DEFAULT 'x';
ALTER TYPE size ADD VALUE 'large'; REVOKE SELECT ON granted FROM bob; DROP TABLE gone;
CREATE TABLE new AS SELECT 1 AS n;
CREATE TABLE later PARTITION OF parts FOR VALUES FROM (100) TO (200); INSERT INTO parts VALUES (100);
"""

# The rows of a table that is kept are those that the first run has written.
WRITERS = "SELECT 'calm', xmin::text FROM calm UNION SELECT 'part', xmin::text FROM part ORDER BY 1"


@pytest.fixture
def link(lab):
    skip_unless_clonable(lab)
    return lab.link()


def kill_at(lab, pair, section, when, *arguments):
    """Kill the command before or after pg_restore has made a section, or while that goes on without it."""
    kill = f"kill -9 $PPID; {'exit' if when == 'before' else ''}"
    if when == "after":
        kill = f'{installation_for(pair).program("pg_restore")} "$@"; kill -9 $PPID; exit'
    script = f'case "$*" in *--no-owner*) ;; *--section={section}*) {kill};; esac'
    clone(pair, "--bindir", wrap_programs(lab, pair, script), *arguments, status=-signal.SIGKILL)


@pytest.mark.versions
@pytest.mark.parametrize("when", ["before", "during", "after"])
def test_it_keeps_the_tables_that_have_not_changed(lab, link, when):
    link.pub.sql(TABLES)
    kill_at(lab, link, "post-data", when, "--create")
    writers = link.sub.query(WRITERS)
    index = link.sub.value("SELECT to_regclass('by_mood')::oid")
    link.pub.sql(MEANWHILE)
    assert "not empty" not in start(link, "check", "--create").communicate()[0]
    assert "kept the rows of 2 tables" in clone(link, "--create", "--jobs=2").stdout
    link.converge()
    assert link.sub.query(WRITERS) == writers and slots(link) == [link.subscription]
    assert when != "after" or link.sub.value("SELECT 'by_mood'::regclass::oid") == index
    assert "cloned already" in clone(link, "--create").stdout


@pytest.mark.versions
def test_every_kind_of_object_is_kept_or_made_again(lab, link):
    link.pub.sql(EVERY_KIND)
    link.publish()
    for section, when in [
        ("pre-data", "before"),
        ("pre-data", "after"),
        ("post-data", "after"),
        ("post-data", "after"),
    ]:
        kill_at(lab, link, section, when)
    clone(link)
    diff(link, "--data")


def test_rows_that_were_changed_on_the_subscriber_are_not_kept(lab, link):
    link.pub.sql(TABLES)
    kill_at(lab, link, "post-data", "before", "--create")
    link.sub.sql("UPDATE calm SET mood = 'sad' WHERE id = 1; DROP TABLE part")
    clone(link, "--create")
    link.converge()


def test_a_failed_clone_is_finished_once_the_cause_is_gone(link):
    link.pub.sql("CREATE TABLE small AS SELECT 1 AS a")
    link.pub.sql(f"CREATE TABLE t (a int CONSTRAINT here CHECK (current_database() = '{link.pub.name}'))")
    link.pub.sql("INSERT INTO t SELECT generate_series(1, 10000); ANALYZE")
    assert "To finish it, run the same command" in clone(link, "--create", status=2).stderr
    link.pub.sql("ALTER TABLE t DROP CONSTRAINT here")
    assert "kept the rows of 1 table" in clone(link, "--create").stdout
    link.converge()


def test_the_only_slot_is_taken_over_unless_it_is_another(lab, link):
    pair = lab.link(lab.database(lab.node(max_replication_slots=1)), link.sub)
    pair.pub.sql(TABLES)
    kill_at(lab, pair, "post-data", "before", "--create")
    pair.pub.wait_for("SELECT NOT active FROM pg_replication_slots")
    kill_at(lab, pair, "post-data", "before", "--create")
    pair.pub.wait_for("SELECT NOT active FROM pg_replication_slots")
    pair.pub.query("SELECT pg_drop_replication_slot(%s)", pair.subscription)
    pair.pub.query("SELECT pg_create_logical_replication_slot(%s, 'pgoutput')", pair.subscription)
    assert "already exists on the publisher" in clone(pair, "--create", status=2).stderr
    pair.pub.query("SELECT pg_drop_replication_slot(%s)", pair.subscription)
    clone(pair, "--create")
    pair.converge()


LARGE = """
CREATE TABLE large (id int PRIMARY KEY, pad text CHECK (id % 1000 > 0 OR pg_advisory_xact_lock_shared(1) IS NOT NULL));
INSERT INTO large SELECT n, repeat('x', 1000) FROM generate_series(1, 25000) n;
CREATE TABLE small AS SELECT 1 AS a; ANALYZE
"""


def start_up_to_the_gate(pair, jobs):
    gate = pair.sub.connect()
    gate.execute("SELECT pg_advisory_lock(1)")
    process = start(pair, "clone", f"--jobs={jobs}")
    pair.sub.wait_for("SELECT count(*) = %s FROM pg_locks WHERE locktype = 'advisory' AND NOT granted", jobs)
    return process, gate.connection.close


@pytest.mark.versions
def test_a_large_table_is_copied_by_all_jobs_at_once(link):
    link.pub.sql(LARGE)
    link.publish()
    process, open_gate = start_up_to_the_gate(link, 3)
    link.pub.sql("UPDATE large SET pad = 'moved' WHERE id % 7 = 0; INSERT INTO large VALUES (0)")
    assert "another clone" in clone(link, "--lock-timeout=1", status=2).stderr
    open_gate()
    assert "copied 25001 rows of 2 tables" in finish(process).stdout
    link.converge()


@pytest.mark.since(15)
def test_a_split_table_keeps_its_row_filter(link):
    link.pub.sql(LARGE)
    link.publish("FOR TABLE large WHERE (id < 10 OR id > 24990)")
    assert "copied 19 rows" in clone(link, "--jobs=3").stdout
    assert link.sub.value("SELECT count(*) FROM large") == 19


def test_a_part_of_a_table_is_not_taken_for_the_whole(lab, link):
    link.pub.sql(LARGE.replace("id % 1000 > 0", "id <> 24000"))
    link.publish()
    gate = link.sub.connect()
    gate.execute("SELECT pg_advisory_lock(1)")
    process = start(link, "clone", "--jobs=2")
    wait_until(lambda: link.sub.has("large") and link.sub.value("SELECT count(*) FROM large"), "the first part")
    process.kill()
    finish(process, -signal.SIGKILL)
    link.sub.wait_for("SELECT count(*) = 0 FROM pg_stat_activity WHERE application_name = 'ddlrepl'")
    gate.connection.close()
    kill_at(lab, link, "post-data", "before", "--jobs=2")
    assert "kept the rows of 2 tables" in clone(link, "--jobs=2").stdout
    link.converge()


def test_unlogged_tables_have_statistics_after_the_switchover(link):
    link.pub.sql("CREATE UNLOGGED TABLE cache AS SELECT generate_series(1, 100) AS id")
    clone(link, "--create")
    switchover(link)
    assert link.sub.value("SELECT n_distinct FROM pg_stats WHERE tablename = 'cache'") == -1
