"""What has to be checked or kept when a table's copy meets a statement, or starts again."""

import pytest

from command import clone, skip_unless_clonable

KEYED = "CREATE TABLE t (id int PRIMARY KEY, v int)"
TAX = "CREATE OR REPLACE FUNCTION tax(int) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT $1 * {}'"
BILLS = f"{TAX.format(2)}; CREATE TABLE t (id int PRIMARY KEY, net int, g int GENERATED ALWAYS AS (tax(net)) STORED)"
OUTDATED = 'on the publisher, column "g" of table "public.t" holds values that its function no longer gives'
RENEW = "UPDATE t SET net = net"


def with_outdated_values(lab, scope="FOR ALL TABLES"):
    pair = lab.link()
    pair.both(BILLS)
    pair.pub.sql("INSERT INTO t VALUES (1, 10)")
    pair.both(TAX.format(3))
    pair.publish(scope)
    return pair


def test_outdated_generated_value_refuses_a_first_copy(lab):
    pair = with_outdated_values(lab)
    with pytest.raises(Exception, match=OUTDATED):
        pair.subscribe()
    pair.pub.sql(RENEW)
    pair.subscribe()
    pair.converge()


def test_outdated_generated_value_stops_a_table_that_enters(lab):
    pair = with_outdated_values(lab, scope="")
    pair.subscribe()
    pair.pub.sql("ALTER PUBLICATION app ADD TABLE t")
    pair.blocked(OUTDATED)
    pair.pub.sql(RENEW)
    pair.converge("t", patient=True)


def test_outdated_generated_value_refuses_a_clone(lab):
    skip_unless_clonable(lab)
    pair = lab.link()
    pair.pub.sql(f"{BILLS}; INSERT INTO t VALUES (1, 10); {TAX.format(3)}")
    pair.publish()
    assert "generated columns of table public.t: g" in clone(pair, status=2).stderr
    pair.pub.sql(RENEW)
    clone(pair)
    pair.converge()


def test_function_is_replaced_before_the_first_copy(lab):
    pair = lab.link(sub=lab.database(lab.node(lab.subscriber.installation, max_sync_workers_per_subscription=0)))
    pair.both(BILLS)
    pair.publish()
    pair.pub.sql("INSERT INTO t VALUES (1, 10)")
    pair.subscribe()
    pair.pub.sql(TAX.format(3))
    pair.blocked(OUTDATED)


@pytest.mark.since(15)
@pytest.mark.parametrize("holds", [True, False])
def test_foreign_key_is_checked_when_the_copy_has_ended(lab, holds):
    node = lab.node(lab.subscriber.installation, max_sync_workers_per_subscription=0)
    pair = lab.link(sub=lab.database(node))
    pair.both(f"{KEYED}; CREATE TABLE child (id int PRIMARY KEY REFERENCES child, t int)")
    pair.publish("FOR TABLE child")
    pair.subscribe("copy_data = false")
    pair.pub.sql(
        f"""INSERT INTO t VALUES (1), (20); INSERT INTO child VALUES (1, {1 if holds else 20});
            ALTER PUBLICATION app ADD TABLE t WHERE (id < 10); ALTER TABLE child ADD FOREIGN KEY (t) REFERENCES t"""
    )
    pair.sub.wait_for("SELECT count(*) FROM pg_constraint WHERE conname = 'child_t_fkey'")
    node.configure(max_sync_workers_per_subscription=2)
    node.reload()
    if not holds:
        if not lab.preload:
            pair.in_state("gap", '"child_t_fkey" was added during a copy')
            pair.pub.sql("SELECT ddlrepl.send_probe()")
        pair.blocked("child_t_fkey")
        pair.sub.sql("INSERT INTO t VALUES (20)")
    pair.catch_up(patient=True)
    pair.in_state("streaming")
    assert not pair.sub.query("TABLE ddlrepl.notes")
    assert not pair.sub.query("SELECT FROM pg_trigger WHERE tgname = 'ddlrepl_own_writes'")


def restart_finished_copy(pair, meanwhile):
    """A statement on the table is replayed when the copy has stored its rows, and has not caught up."""
    copy_gate, replay_gate = pair.sub.connect(), pair.sub.connect()
    copy_gate.execute("BEGIN; LOCK t IN SHARE MODE")
    replay_gate.execute("BEGIN; LOCK ddlrepl.replay_log")
    pair.enable()
    pair.sub.wait_for("SELECT count(*) > 0 FROM pg_locks WHERE relation = 't'::regclass AND NOT granted")
    pair.pub.sql("ALTER TABLE t ALTER v TYPE bigint")
    pair.sub.wait_for("SELECT count(*) = 2 FROM pg_locks WHERE NOT granted")
    copy_gate.execute("COMMIT")
    pair.sub.wait_for("SELECT srsubstate = 'f' FROM pg_subscription_rel WHERE srrelid = 't'::regclass")
    meanwhile()
    replay_gate.execute("COMMIT")
    pair.catch_up(patient=True)


def pair_before_its_copy(lab, own_rows=""):
    pair = lab.link()
    pair.both(KEYED)
    pair.publish()
    pair.pub.sql("INSERT INTO t VALUES (1, 1)")
    pair.sub.sql(own_rows)
    pair.subscribe("enabled = false")
    return pair


@pytest.mark.versions
def test_own_rows_from_before_and_during_a_copy_outlast_it(lab):
    pair = pair_before_its_copy(lab, "INSERT INTO t VALUES (-1, 0)")
    restart_finished_copy(pair, lambda: pair.sub.sql("BEGIN; SAVEPOINT s; INSERT INTO t VALUES (-2, 0); COMMIT"))
    assert pair.sub.column("SELECT id FROM t ORDER BY id") == [-2, -1, 1]


@pytest.mark.parametrize("has_own_row", [False, True])
def test_next_node_of_a_cascade_is_asked_before_it_loses_its_own_rows(lab, has_own_row):
    pair = pair_before_its_copy(lab)
    onward = lab.link(pair.sub, lab.database(lab.publisher))
    onward.sub.sql(KEYED)
    onward.publish()
    onward.subscribe()
    onward.catch_up()
    if has_own_row:
        onward.sub.sql("INSERT INTO t VALUES (-1, 0)")
    restart_finished_copy(pair, lambda: None)
    if has_own_row:
        onward.sub.sql(f"SELECT ddlrepl.approve({onward.blocked('own rows').event_id})")
    onward.converge(patient=True)
