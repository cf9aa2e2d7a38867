"""A lost slot is named, the gap that a new one leaves stays on record, and ddlrepl mend closes it."""

import pytest

from background import repeating
from command import check, clone, finish, mend, read_up_to, start, switchover
from harness import Database, Pair
from harness.waiting import wait_until

SCHEMA = """
CREATE TABLE t (id int PRIMARY KEY, v int); INSERT INTO t SELECT n, n FROM generate_series(1, 100) n;
CREATE TABLE log (line text); CREATE TABLE still AS SELECT 1 AS n; CREATE MATERIALIZED VIEW m AS SELECT count(*) FROM t;
"""
MISSED = """
DELETE FROM t WHERE id < 10; UPDATE t SET v = -1 WHERE id = 50; INSERT INTO log VALUES ('missed');
REFRESH MATERIALIZED VIEW m; ALTER TABLE t ADD CONSTRAINT positive CHECK (v > 0) NOT VALID;
"""
BLOCKED_HINT = "SELECT hint FROM ddlrepl.status WHERE name = %s AND state = 'blocked'"
MISSED_DDL = "ALTER TABLE t ADD CONSTRAINT positive CHECK (v > 0) NOT VALID"


@pytest.fixture
def pair(lab):
    pair = lab.pair()
    pair.pub.sql(SCHEMA)
    pair.catch_up()
    return pair


def stop(pair):
    pair.disable()
    pair.pub.wait_for("SELECT NOT active FROM pg_replication_slots WHERE slot_name = %s", pair.subscription)


def drop_slot(pair):
    stop(pair)
    pair.pub.query("SELECT pg_drop_replication_slot(%s)", pair.subscription)


def create_slot(pair):
    pair.pub.query("SELECT pg_create_logical_replication_slot(%s, 'pgoutput')", pair.subscription)


def lost(pair):
    def status():
        row = pair.sub.status(pair.subscription)
        return row if row.state == "down" and "is lost" in row.error else None

    return wait_until(status, "the status to name the lost slot")


@pytest.mark.versions
def test_an_invalidated_slot_is_named_everywhere_and_mended(lab):
    """With and without preload."""
    pair = lab.pair(pub=lab.database(lab.node(max_slot_wal_keep_size="1MB")))
    pair.pub.sql(SCHEMA)
    pair.catch_up()
    stop(pair)
    pair.pub.sql("DELETE FROM t WHERE id = (SELECT min(id) FROM t); SELECT pg_switch_wal(); CHECKPOINT;" * 3)
    pair.enable()
    status = lost(pair)
    assert "max_slot_wal_keep_size" in status.error and "ddlrepl mend" in status.hint
    published = pair.pub.status("app")
    assert f'"{pair.subscription}" is lost' in published.error and "ddlrepl mend" in published.hint
    assert "has lost its slot" in check(pair, status=1).stdout
    assert "has lost its slot" in switchover(pair, status=2).stderr
    assert "97 rows of 1 table" in mend(pair).stdout
    pair.in_state("streaming")
    pair.converge()
    assert pair.pub.status("app").error is None


@pytest.mark.versions
@pytest.mark.parametrize("noticed", [True, False])
def test_a_slot_that_is_made_again_leaves_a_gap(lab, noticed):
    """With and without preload, and also if nobody looks while the slot is gone."""
    pair = lab.pair(sub=lab.database(lab.node(lab.subscriber.installation)))
    drop_slot(pair)
    if noticed:
        pair.enable()
        assert "no such slot" in lost(pair).error
    create_slot(pair)
    pair.enable()
    pair.catch_up(patient=True)
    gap = pair.in_state("gap")
    assert "made again" in gap.error and "clear_gap" in gap.hint
    assert "has a gap" in check(pair, status=1).stdout and "has a gap" in switchover(pair, status=2).stderr

    pair.sub.node.restart("immediate")
    pair.alter("RENAME TO renamed")
    pair.subscription = "renamed"
    assert pair.in_state("gap").since == gap.since
    assert pair.sub.fails("SELECT ddlrepl.clear_gap('renamed')", "alice").sqlstate == "42501"
    assert pair.sub.fails("SELECT ddlrepl.clear_gap('other')").sqlstate == "42704"
    assert pair.sub.sql("SELECT ddlrepl.clear_gap('renamed'), ddlrepl.clear_gap('renamed')") == "t|f"
    pair.disable()
    pair.enable()
    pair.in_state("streaming")


@pytest.mark.versions
@pytest.mark.parametrize(
    "theft",
    [
        "SELECT pg_replication_slot_advance(%s, pg_current_wal_lsn())",
        "BEGIN; SELECT pg_logical_slot_get_binary_changes(%s, NULL, NULL, 'proto_version', '1',"
        " 'publication_names', 'app'); ROLLBACK",
    ],
    ids=["advanced", "read"],
)
def test_a_slot_that_is_advanced_leaves_a_gap_with_or_without_preload(pair, theft):
    stop(pair)
    pair.pub.query("SELECT pg_create_logical_replication_slot('other', 'pgoutput')")
    pair.pub.sql("DELETE FROM t WHERE id = 1; SELECT pg_replication_slot_advance('other', pg_current_wal_lsn())")
    pair.enable()
    pair.converge()
    pair.in_state("streaming")
    stop(pair)
    pair.pub.sql("DELETE FROM t")
    pair.pub.connect().execute(theft, [pair.subscription])
    pair.enable()
    assert "advanced" in pair.in_state("gap").error


@pytest.mark.versions
def test_a_subscribers_standby_that_was_behind_has_a_gap_with_or_without_preload(lab):
    primary = lab.node(lab.subscriber.installation)
    pair = lab.pair(sub=lab.database(primary))
    pair.pub.sql(SCHEMA)
    pair.catch_up()
    standby = lab.node(primary.installation, start=False)
    standby.become_standby_of(primary)
    standby.stop()
    pair.pub.sql("DELETE FROM t WHERE id < 10")
    position = pair.pub.value("SELECT pg_current_wal_lsn()")
    pair.catch_up()
    primary.admin.query("CHECKPOINT")
    confirmed = "SELECT confirmed_flush_lsn >= %s, txid_current() FROM pg_replication_slots WHERE slot_name = %s"
    pair.pub.wait_for(confirmed, position, pair.subscription)
    primary.stop("immediate")
    standby.start()
    standby.pg_ctl("promote")
    pair.sub = Database(standby, pair.sub.name)
    assert "promoted or restored" in pair.in_state("gap").error
    mend(pair)
    pair.converge()
    pair.in_state("streaming")


def test_crashes_and_pauses_are_no_gaps(lab):
    """With and without preload."""
    pair = lab.pair(pub=lab.database(lab.node()), sub=lab.database(lab.node(lab.subscriber.installation)))
    pair.pub.sql(SCHEMA)
    faults = [
        lambda: (pair.disable(), pair.enable()),
        lambda: pair.sub.query("SELECT pg_terminate_backend(%s)", pair.worker_pid()),
        *(lambda n=side.node, m=mode: n.restart(m) for side in (pair.pub, pair.sub) for mode in ("fast", "immediate")),
    ]
    for fault in faults:
        pair.pub.node.admin.sql("CREATE TABLE elsewhere (); DROP TABLE elsewhere")
        pair.catch_up(patient=True)
        fault()
        pair.pub.sql("UPDATE t SET v = v + 1")
        pair.catch_up(patient=True)
        assert pair.in_state("streaming").error is None


@pytest.mark.once
def test_mend_waits_for_the_schemas_to_agree_and_works_under_writes(pair):
    drop_slot(pair)
    pair.pub.sql(MISSED + "CREATE TABLE later AS SELECT 7 AS n; DROP TABLE still")
    create_slot(pair)
    pair.enable()
    pair.pub.sql("INSERT INTO t VALUES (1, 1)")  # The subscriber still has such a row.
    assert "ddlrepl mend" in pair.sub.wait_for(BLOCKED_HINT, pair.subscription)
    error = mend(pair, status=2).stderr
    assert all(text in error for text in ("positive", "public.later", "public.still", "Nothing has been changed."))
    pair.sub.sql(f"{MISSED_DDL}; CREATE TABLE later (n int); ALTER TABLE later REPLICA IDENTITY FULL; DROP TABLE still")
    pair.sub.sql("ALTER TABLE t ADD note text")
    assert "would destroy what only the subscriber has" in mend(pair, "--ignore=t.note", status=2).stderr
    pair.sub.sql("ALTER TABLE t DROP note; SELECT ddlrepl.fence()")
    with repeating(pair.pub, "UPDATE t SET v = v + 1 WHERE id = 60; INSERT INTO log VALUES ('new')"):
        mend(pair, "--jobs=2")
    pair.pub.sql("INSERT INTO later VALUES (8)")
    pair.converge()
    assert pair.sub.query("TABLE m") == [(91,)]
    pair.in_state("streaming")
    switchover(pair)


@pytest.mark.once
@pytest.mark.parametrize("step", ["comparing the schemas", "that differed", "comparing once more"])
def test_a_mend_that_is_killed_is_finished_by_another(pair, step):
    drop_slot(pair)
    pair.pub.sql("DELETE FROM t WHERE id < 10")
    process = start(pair, "mend")
    read_up_to(process, step)
    process.kill()
    finish(process, -9)
    assert pair.sub.status(pair.subscription).state != "streaming"
    mend(pair)
    pair.converge()
    pair.in_state("streaming")


@pytest.mark.once
@pytest.mark.versions
def test_mend_after_a_failover_to_a_standby_that_was_behind(lab):
    pair = lab.link(lab.database(lab.node()))
    pair.pub.sql(SCHEMA)
    clone(pair, "--create")
    standby = lab.node(start=False)
    standby.become_standby_of(pair.pub.node)
    standby.stop()
    pair.pub.sql("INSERT INTO log SELECT repeat('never replicated', 9) FROM generate_series(1, 20000)")
    pair.catch_up()
    pair.pub.node.stop("immediate")
    standby.start()
    standby.pg_ctl("promote")
    pair = Pair(Database(standby, pair.pub.name), pair.sub, pair.subscription)
    assert "no subscription" in mend(pair, status=2).stderr
    pair.alter(f"CONNECTION '{pair.pub.dsn}'")
    lost(pair)
    pair.pub.node.admin.sql("CREATE ROLE hired LOGIN")
    mend(pair)
    pair.pub.sql("SET ROLE hired; CREATE TEMP TABLE x (); RESET ROLE; GRANT SELECT ON t TO hired; DELETE FROM t")
    pair.converge()


@pytest.mark.once
def test_check_reports_a_subscription_that_is_down(pair):
    pair.alter("CONNECTION 'host=/nowhere'")
    pair.in_state("down")
    assert f'error: subscription "{pair.subscription}" is down' in check(pair, "--timeout=1", status=1).stdout
