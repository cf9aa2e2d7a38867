"""--carry-slots: the old primary's other consumers go on at the new one, and lose and repeat nothing."""

import re
import signal
import subprocess

import pytest

from background import repeating
from command import clone, finish, read_up_to, skip_unless_clonable, start, switchover, turned_round
from harness import Pair, wait_until
from test_switchover import AT_THE_GATE, INSERT, KEYED, hold_last_commit, require_unchanged, slots

pytestmark = pytest.mark.once

PUBLICATIONS = """
SELECT pubname, pubowner::regrole, puballtables, pubinsert, pubupdate, pubdelete, pubtruncate, pubviaroot,
  obj_description(oid, 'pg_publication') FROM pg_publication WHERE pubname <> 'app' ORDER BY 1;
SELECT pubname, schemaname, tablename FROM pg_publication_tables WHERE pubname <> 'app' ORDER BY 1, 2, 3;
SELECT publication, schemas, roles FROM ddlrepl.publications WHERE publication <> 'app' ORDER BY 1;
"""


@pytest.fixture
def pair(lab):
    pair = lab.pair()
    pair.pub.sql(KEYED + "CREATE PUBLICATION feed FOR TABLE t")
    return pair


def make_slot(database, name="cdc"):
    database.query("SELECT pg_create_logical_replication_slot(%s, 'test_decoding')", name)


def inserted(text):
    return [int(key) for key in re.findall(r"table public.t: INSERT: id\[integer\]:(-?\d+)", text)]


def read_slot(database):
    return inserted(database.sql("SELECT data FROM pg_logical_slot_get_changes('cdc', NULL, NULL)"))


def statements(output):
    return "\n".join(re.findall(r"^  (\w.*;)$", output, re.M))


def plain_subscriber(lab, pair, more_tables=""):
    """Its table has no key, so a row that is repeated shows."""
    feed = Pair(pair.pub, lab.database(lab.node(pair.sub.node.installation)), "far_away", "feed")
    feed.sub.sql(
        f"""CREATE TABLE t (id int, v int); {more_tables}
            CREATE SUBSCRIPTION far_away CONNECTION '{pair.pub.dsn}' PUBLICATION feed WITH (slot_name = 'feed')"""
    )
    feed.catch_up()
    return feed


@pytest.mark.versions
@pytest.mark.parametrize("reverse", [[], ["--reverse"]], ids=["one way", "there and back"])
def test_a_plain_subscriber_moves(lab, reverse):
    old, new = (lab.database(lab.node(node.installation)) for node in (lab.publisher, lab.subscriber))
    # The old server's positions lie far ahead of the new one's, which would skip all that comes before them.
    old.sql("SELECT pg_current_xact_id(), pg_switch_wal();" * 4)
    pair = lab.pair(pub=old, sub=new)
    pair.pub.sql(KEYED + "CREATE PUBLICATION feed FOR TABLE t")
    feed = plain_subscriber(lab, pair)
    for _ in range(1 + len(reverse)):
        with repeating(pair.pub, INSERT):
            said = switchover(pair, "--carry-slots", *reverse).stdout
        assert "has read all of the old one" in said
        pair.sub.sql(INSERT)
        if reverse:
            turned_round(pair).catch_up()
            assert slots(pair.pub) == []
        feed.sub.sql(statements(said))
        pair.sub.sql(INSERT)
        feed.pub = pair.sub
        feed.catch_up(patient=True)
        assert feed.sub.query("TABLE t ORDER BY 1") == pair.sub.query("TABLE t ORDER BY 1")
        pair = turned_round(pair)


def test_a_subscriber_with_ddlrepl_moves_without_a_gap(lab, pair):
    skip_unless_clonable(lab)
    other = lab.link(pair.pub, lab.database(lab.node(pair.sub.node.installation)))
    clone(other, "--create")
    said = switchover(pair, "--carry-slots").stdout
    pair.sub.sql(f"ALTER TABLE t ADD note text DEFAULT 'new'; {INSERT}")
    other.sub.sql(statements(said))
    other.pub = pair.sub
    other.converge("t", patient=True)
    other.in_state("streaming")
    assert other.sub.column("SELECT gap FROM ddlrepl.slots") == [None]


@pytest.mark.versions
@pytest.mark.parametrize("reverse", [[], ["--reverse"]], ids=["one way", "reverse"])
def test_pg_recvlogical_moves(pair, tmp_path, reverse):
    make_slot(pair.pub)
    file = tmp_path / "changes"

    def receive(database):
        arguments = ["-d", database.dsn, "--slot=cdc", "--start", "--no-loop", "-F1", "-s1", "-f", file]
        process = subprocess.Popen([database.node.installation.program("pg_recvlogical"), *arguments])
        database.wait_for("SELECT active FROM pg_replication_slots WHERE slot_name = 'cdc'")
        return process

    client = receive(pair.pub)
    try:
        with repeating(pair.pub, INSERT):
            said = switchover(pair, "--carry-slots", *reverse).stdout
        assert "has read all of the old one" in said and statements(said) == ""
        pair.sub.sql(INSERT)
        client.send_signal(signal.SIGINT)
        client.wait()
        client = receive(pair.sub)
        last = int(pair.sub.sql(INSERT))
        wait_until(lambda: last in inserted(file.read_text()), "the last row")
    finally:
        client.kill()
        client.wait()
    assert inserted(file.read_text()) == pair.sub.column("SELECT id FROM t ORDER BY 1")


def test_a_consumer_that_is_behind_reads_the_old_slot_first(pair):
    make_slot(pair.pub)
    pair.pub.sql(INSERT)
    error = switchover(pair, "--carry-slots", "--reverse", "--timeout=2", status=2).stderr
    assert 'slot "cdc" (test_decoding) has not caught up' in error
    require_unchanged(pair)
    assert "move its consumer only when" in switchover(pair, "--carry-slots").stdout
    pair.sub.sql(INSERT)
    assert (read_slot(pair.pub), read_slot(pair.sub), slots(pair.sub)) == ([1, 2], [3], ["cdc"])
    assert "has read all of the old one" in switchover(pair, "--carry-slots").stdout


def test_the_way_back_waits_for_a_consumer_that_has_stopped(pair):
    make_slot(pair.pub)
    process = start(pair, "switchover", "--carry-slots", "--reverse", "--timeout=4")
    with repeating(pair.pub, "SELECT pg_replication_slot_advance('cdc', pg_current_wal_lsn())"):
        read_up_to(process, "comparing")
        process.send_signal(signal.SIGSTOP)
    pair.pub.sql(INSERT)
    process.send_signal(signal.SIGCONT)
    assert "the way back cannot begin before" in finish(process, 2).stderr
    pair.sub.sql(INSERT)
    assert read_slot(pair.pub) == [1]
    switchover(pair, "--carry-slots", "--reverse")
    turned_round(pair).converge("t")
    assert (slots(pair.pub), read_slot(pair.sub)) == ([], [2])


@pytest.mark.parametrize("step", ["pausing writes", "last commit", "last write has arrived", "is fenced"])
def test_a_kill_and_a_second_run_lose_and_repeat_nothing(pair, step):
    make_slot(pair.pub)
    pair.pub.sql(INSERT)
    gate = hold_last_commit(pair) if step == "last commit" else None
    process = start(pair, "switchover", "--carry-slots")
    pair.sub.wait_for(AT_THE_GATE) if gate else read_up_to(process, step)
    process.kill()
    process.communicate()
    pair.sub.wait_for("SELECT count(*) = 0 FROM pg_stat_activity WHERE application_name = 'ddlrepl'")
    if gate:
        gate.connection.close()
    (pair.pub if pair.sub.value("SELECT subenabled FROM pg_subscription") else pair.sub).psql(INSERT)
    switchover(pair, "--carry-slots")
    pair.sub.sql(INSERT)
    assert read_slot(pair.pub) + read_slot(pair.sub) == pair.sub.column("SELECT id FROM t ORDER BY 1")
    assert slots(pair.sub) == ["cdc"]


@pytest.mark.versions
@pytest.mark.since(15)
def test_hidden_columns_and_tables_that_were_taken_out_stay_so(pair):
    pair.pub.sql(
        """CREATE SCHEMA s; CREATE TABLE s.customer (id int PRIMARY KEY, email text); CREATE TABLE s.pay (id int);
           CREATE PUBLICATION analysts; SELECT ddlrepl.publish('analysts', '{s}');
           SELECT ddlrepl.hide_columns('analysts', 's.customer', '{email}');
           ALTER PUBLICATION analysts DROP TABLE s.pay"""
    )
    switchover(pair, "--carry-slots")
    pair.sub.sql("ALTER TABLE s.customer ADD town text")
    listed = """SELECT tablename, attnames::text FROM pg_publication_tables
                WHERE pubname = 'analysts' AND schemaname = 's'"""
    assert pair.sub.query(listed) == [("customer", "{id,town}")]


def test_publications_are_carried_as_they_are(lab, pair):
    pair.pub.sql(
        """CREATE TABLE "Odd one" (a int PRIMARY KEY, "b c" int, secret int); CREATE TABLE child () INHERITS (t);
           CREATE TABLE parts (a int PRIMARY KEY) PARTITION BY LIST (a); CREATE TABLE part PARTITION OF parts DEFAULT;
           CREATE PUBLICATION "It's odd" FOR TABLE ONLY t, parts WITH (publish = 'insert', publish_via_partition_root);
           ALTER PUBLICATION "It's odd" OWNER TO alice; COMMENT ON PUBLICATION feed IS 'it''s a feed';
           CREATE PUBLICATION empty; CREATE PUBLICATION everything FOR ALL TABLES WITH (publish = '');
           CREATE SCHEMA s; CREATE PUBLICATION with_ddl FOR TABLE parts; SELECT ddlrepl.publish('with_ddl', '{s}')"""
    )
    filters = min(lab.publisher.major, lab.subscriber.major) >= 15
    if filters:
        pair.pub.sql(
            """CREATE PUBLICATION narrow FOR TABLE "Odd one" (a, "b c") WHERE (a > 1), t;
               CREATE PUBLICATION wide FOR TABLE parts, TABLES IN SCHEMA s, public"""
        )
    pair.sub.sql("CREATE PUBLICATION feed")
    assert "carried over publication feed" in switchover(pair, "--carry-slots").stdout
    assert pair.sub.sql(PUBLICATIONS) == pair.pub.sql(PUBLICATIONS)
    if filters:
        narrow = "SELECT attnames, rowfilter FROM pg_publication_tables WHERE pubname = 'narrow' ORDER BY tablename"
        assert pair.sub.sql(narrow) == pair.pub.sql(narrow)


@pytest.mark.since(17)
def test_a_failover_slot_stays_one(pair):
    pair.pub.query("SELECT pg_create_logical_replication_slot('cdc', 'test_decoding', failover => true)")
    switchover(pair, "--carry-slots")
    assert pair.sub.query("SELECT slot_name, failover FROM pg_replication_slots") == [("cdc", True)]


def test_what_cannot_be_carried_is_refused(lab):
    bare = lab.workspace.copy_of(lab.subscriber.installation)
    bare.install_ddlrepl()
    (bare.pkglibdir / "test_decoding.so").unlink()
    pair = lab.pair(sub=lab.database(lab.node(bare, max_replication_slots=2)))
    pair.pub.sql(KEYED)
    make_slot(pair.pub)
    make_slot(pair.pub, "second")
    pair.sub.query("SELECT pg_create_physical_replication_slot('second')")
    error = switchover(pair, "--carry-slots", status=2).stderr
    assert "needs 3 free replication slots" in error and 'already has a slot named "second"' in error
    pair.both("SELECT pg_drop_replication_slot('second')")
    error = switchover(pair, "--carry-slots", status=2).stderr
    assert 'could not make replication slot "cdc"' in error and "test_decoding" in error
    require_unchanged(pair)


@pytest.mark.parametrize("reverse", [[], ["--reverse"]], ids=["one way", "reverse"])
def test_consumers_that_stay_behind_are_named(lab, pair, reverse):
    plain_subscriber(lab, pair)
    make_slot(pair.pub)
    warnings = switchover(pair, *reverse).stderr
    assert 'slot "feed" (pgoutput, read by "far_away") behind' in warnings and '"cdc" (test_decoding)' in warnings
    assert "no slot has been carried" in switchover(pair, "--carry-slots").stderr
