"""ddlrepl follow applies everything once, or stops and says why."""

import pytest

from following import refusal, run
from harness.follower import ADMIN, KEYED

pytestmark = pytest.mark.once


def test_killed_follower_loses_and_repeats_nothing(managed):
    managed.start(before="CREATE TABLE log (n int)")
    for turn in range(4):
        managed.pub.sql(
            f"INSERT INTO log SELECT generate_series(1, 5000); ALTER TABLE log ADD c{turn} int DEFAULT {turn}"
        )
        if turn % 2:
            managed.sub.wait_for("SELECT count(*) > %s FROM log", turn * 5000)
        managed.kill()
        managed.enable()
    managed.converge()
    assert managed.outcomes() == ["applied"] * 4


def test_first_copy_that_was_killed_starts_again(managed):
    managed.pub.sql(
        f"""{KEYED};
            CREATE FUNCTION slow(int) RETURNS int IMMUTABLE RETURN (SELECT $1 FROM pg_advisory_xact_lock(1));
            CREATE INDEX ON t (slow(v))"""
    )
    managed.publish()
    holder = managed.sub.connect()
    holder.execute("SELECT pg_advisory_lock(1)")
    managed.enable()
    managed.sub.wait_for("SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND NOT granted")
    assert managed.in_state("copying")
    managed.kill()
    holder.connection.close()
    managed.pub.sql("INSERT INTO t (v) VALUES (2)")
    managed.enable()
    managed.converge()


def test_servers_restart_and_connections_are_lost(lab, managed):
    pair = managed.another(lab.database(lab.node()), lab.database(lab.node(lab.subscriber.installation)))
    pair.start(before="CREATE TABLE log (n int)")
    faults = [
        lambda: pair.sub.node.restart("immediate"),
        lambda: pair.pub.node.restart("immediate"),
        lambda: pair.pub.node.restart(),
        lambda: pair.sub.query("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = %s", ADMIN),
        lambda: pair.pub.query("SELECT pg_terminate_backend(pid) FROM pg_stat_replication"),
    ]
    for turn, fault in enumerate(faults):
        pair.pub.sql(f"INSERT INTO log VALUES ({turn}); ALTER TABLE log ADD c{turn} float8 DEFAULT random()")
        fault()
        pair.catch_up()
    pair.converge()


def test_second_follower_is_refused(followed):
    assert "another ddlrepl follow is already feeding" in refusal(followed)
    followed.pub.sql("INSERT INTO t (v) VALUES (2)")
    followed.converge()


def test_status_and_sigterm(followed):
    assert followed.in_state("streaming").kind == "follower"
    followed.sub.wait_for("SELECT lag_time < '1 minute' AND lag_bytes >= 0 FROM ddlrepl.status")
    followed.disable()
    assert "Start it" in followed.in_state("down", "not running").hint
    assert "is down" in run(followed, "check", "--timeout=1", status=1)
    assert "permission denied" in followed.sub.fails("SELECT ddlrepl.skip(1)", user="alice").message
    followed.pub.sql("ALTER TABLE t ADD w int")
    followed.enable()
    followed.converge()


def test_skip_override_and_retry(followed):
    followed.sub.sql("CREATE TABLE a (); CREATE TABLE b (); CREATE TABLE c ()", user=ADMIN)
    followed.pub.sql("CREATE VIEW a AS SELECT 1; CREATE VIEW b AS SELECT 1; CREATE VIEW c AS SELECT 1")
    stop = followed.blocked('"a" already exists')
    assert stop.ddl_text.startswith("CREATE VIEW a") and f"ddlrepl.skip({stop.event_id})" in stop.hint
    followed.sub.sql(f"SELECT ddlrepl.skip({stop.event_id})", user=ADMIN)
    stop = followed.blocked('"b" already exists')
    followed.sub.sql(f"SELECT ddlrepl.override({stop.event_id}, 'CREATE VIEW other AS SELECT 2')", user=ADMIN)
    followed.blocked('"c" already exists')
    followed.sub.sql("DROP TABLE c")
    followed.catch_up(patient=True)
    assert followed.outcomes() == ["skipped", "overridden", "applied"]
    assert followed.sub.value("TABLE other") == 2


def test_own_objects_are_dropped_only_with_approval(followed):
    followed.sub.sql("CREATE VIEW report AS TABLE t", user=ADMIN)
    followed.pub.sql("DROP TABLE t CASCADE")
    stop = followed.blocked("report")
    assert "approve" in stop.hint
    followed.sub.sql(f"SELECT ddlrepl.approve({stop.event_id})", user=ADMIN)
    followed.converge(patient=True)


def test_rows_that_are_sent_again_spare_the_subscribers_own(followed):
    followed.sub.sql("ALTER TABLE t ADD note text; UPDATE t SET note = 'mine'; INSERT INTO t VALUES (9, 9)")
    followed.pub.sql("ALTER TABLE t ADD r float8 DEFAULT random()")
    followed.blocked("at least 1 of those here")
    followed.sub.sql("DELETE FROM t WHERE id = 9")
    followed.catch_up(patient=True)
    assert followed.sub.query("SELECT r, note FROM t") == followed.pub.query("SELECT r, 'mine' FROM t")


def test_other_outcome_stops(followed):
    followed.sub.sql("ALTER TABLE t ADD w text")
    followed.pub.sql("ALTER TABLE t ADD IF NOT EXISTS w int")
    assert followed.blocked("would differ").event_id


def test_missing_row_stops(followed):
    followed.sub.sql("DELETE FROM t")
    followed.pub.sql("UPDATE t SET v = 2")
    assert "let_differ" in followed.blocked("public.t").hint
    followed.sub.sql("INSERT INTO t VALUES (1, 1)")
    followed.converge(patient=True)


def test_view_with_other_rows_stops(followed):
    followed.pub.sql("CREATE MATERIALIZED VIEW m AS SELECT random() AS r")
    assert followed.blocked("public.m").event_id


def test_statement_for_a_superuser_stops(followed):
    followed.pub.sql("CREATE FOREIGN DATA WRAPPER w")
    assert "superuser" in followed.blocked("permission denied").hint


def test_lost_slot_is_a_gap(followed):
    followed.disable()
    followed.pub.wait_for("SELECT NOT bool_or(active) FROM pg_replication_slots")
    followed.pub.query("SELECT pg_drop_replication_slot(%s)", followed.subscription)
    followed.pub.sql("INSERT INTO t (v) VALUES (2)")
    followed.pub.query("SELECT pg_create_logical_replication_slot(%s, 'pgoutput')", followed.subscription)
    assert "slot" in refusal(followed)
    assert followed.in_state("gap")
    assert "has a gap" in run(followed, "check", status=1)


def test_what_the_role_lacks_is_named_before_anything_changes(managed):
    managed.pub.sql("CREATE ROLE carol; CREATE TABLE t (); ALTER TABLE t OWNER TO carol")
    managed.publish()
    managed.sub.sql(f"CREATE ROLE carol; REVOKE SET ON PARAMETER session_replication_role FROM {ADMIN}")
    for report in (refusal(managed), run(managed, "check", "--publication=app", "--map-role=postgres=admin", status=1)):
        assert "GRANT SET ON PARAMETER session_replication_role" in report and "cannot become role carol" in report
    assert not managed.sub.has("ddlrepl.status")
