"""ddlrepl clean-up removes what an upgrade has made, and nothing that someone still needs."""

import psycopg2
import pytest

from background import begin
from command import clone, finish, read_up_to, skip_unless_clonable, start, switchover, turned_round
from manual import shell, transcripts
from test_switchover import INSERT, KEYED, kill_between_the_two_commits
from test_switchover_consumers import make_slot, plain_subscriber, read_slot, statements

pytestmark = pytest.mark.once

TRACES = """
SELECT 'extension' FROM pg_extension WHERE extname = 'ddlrepl'
UNION ALL SELECT 'schema' FROM pg_namespace WHERE nspname ~ 'ddlrepl'
UNION ALL SELECT 'publication ' || pubname FROM pg_publication
UNION ALL SELECT 'subscription' FROM pg_subscription
UNION ALL SELECT 'origin' FROM pg_replication_origin
UNION ALL SELECT 'slot ' || slot_name FROM pg_replication_slots
UNION ALL SELECT 'setting' FROM pg_db_role_setting WHERE setconfig::text ~ 'ddlrepl' ORDER BY 1
"""


@pytest.fixture
def pair(lab):
    skip_unless_clonable(lab)
    pair = lab.link()
    pair.subscription = "app"
    pair.pub.sql(KEYED + "CREATE TABLE keyless (a int)")
    clone(pair, "--create")
    return pair


def clean_up(pair, *arguments, status=0):
    return finish(start(pair, "clean-up", *arguments), status)


def traces(database):
    return database.sql(TRACES).splitlines()


def require_clean(pair):
    assert traces(pair.pub) == traces(pair.sub) == []
    assert pair.pub.fails(INSERT).sqlstate == "25006"
    pair.sub.sql(f"{INSERT}; UPDATE keyless SET a = 1; CREATE TABLE more ()")


@pytest.mark.versions
def test_the_example_leaves_no_trace(pair):
    switchover(pair, "--reverse")
    stale, application = pair.pub.connect(), pair.sub.connect()
    application.execute(INSERT)
    command, shown = transcripts("docs/switchover.md")[1]
    assert shell(command, pair) == shown
    require_clean(pair)
    application.execute(INSERT)
    with pytest.raises(psycopg2.OperationalError):
        stale.execute(INSERT)
    assert "nothing to remove" in clean_up(pair).stdout


def test_without_preloading(lab):
    skip_unless_clonable(lab)
    nodes = (lab.node(node.installation, shared_preload_libraries="") for node in (lab.publisher, lab.subscriber))
    pair = lab.link(*map(lab.database, nodes))
    pair.pub.sql(KEYED)
    clone(pair, "--create")
    switchover(pair, "--reverse")
    clean_up(pair)
    assert traces(pair.pub) == traces(pair.sub) == []


def test_it_finds_out_which_is_the_old_primary(pair):
    switchover(pair, "--reverse")
    switchover(turned_round(pair))
    clean_up(pair)
    require_clean(turned_round(pair))


def test_it_refuses_before_the_switchover_has_finished(lab, pair):
    assert "no switchover between these databases" in clean_up(pair, status=2).stderr
    assert "same database" in clean_up(pair, "--to", pair.pub.dsn, status=2).stderr
    kill_between_the_two_commits(pair).connection.close()
    assert "no switchover between these databases" in clean_up(pair, status=2).stderr
    switchover(pair, "--reverse")
    for stranger in (lab.database(), lab.pair().pub):
        assert "another database than this one" in clean_up(pair, "--to", stranger.dsn, status=2).stderr
    pair.sub.sql(INSERT)
    turned_round(pair).converge("t")


def test_it_refuses_while_a_consumer_is_left_behind(pair):
    make_slot(pair.pub)
    switchover(pair, "--reverse")
    error = clean_up(pair, status=2).stderr
    assert '"cdc" (test_decoding) still depends on the old primary' in error and "Nothing has been changed" in error
    pair.pub.query("SELECT pg_drop_replication_slot('cdc')")
    clean_up(pair)
    require_clean(pair)


def test_it_waits_for_consumers_to_move_and_leaves_them_what_they_need(lab, pair):
    pair.pub.sql("CREATE PUBLICATION feed FOR TABLE t, keyless")
    feed = plain_subscriber(lab, pair, "CREATE TABLE keyless (a int);")
    make_slot(pair.pub)
    pair.pub.sql(INSERT)
    said = switchover(pair, "--carry-slots").stdout
    error = clean_up(pair, status=2).stderr
    assert '"cdc"' in error and '"feed"' in error
    assert read_slot(pair.pub) == [1]
    feed.sub.sql(statements(said))
    feed.pub = pair.sub
    feed.catch_up(patient=True)
    pair.pub.wait_for("SELECT NOT bool_or(active) FROM pg_replication_slots")
    clean_up(pair)
    assert traces(pair.sub) == ["publication feed", "slot cdc", "slot feed"]
    pair.sub.sql(f"{INSERT}; UPDATE keyless SET a = 1")
    feed.catch_up()
    assert feed.sub.column("SELECT id FROM t ORDER BY 1") == [1, 2] and read_slot(pair.sub) == [2]


def test_the_new_primary_keeps_what_a_replica_of_its_own_needs(lab, pair):
    switchover(pair, "--reverse")
    replica = lab.link(pair.sub, lab.database(lab.node(pair.sub.node.installation)))
    clone(replica)
    assert 'kept the extension on the new primary, for publication "app"' in clean_up(pair).stdout
    pair.sub.sql(f"ALTER TABLE t ADD note text; {INSERT}")
    replica.converge("t")
    assert traces(pair.pub) == [] and "nothing to remove" in clean_up(pair).stdout


def test_the_application_does_not_queue_behind_it(pair):
    switchover(pair, "--reverse")
    reader = begin(pair.sub, "TABLE ddlrepl.publications")
    process = start(pair, "clean-up")
    read_up_to(process, "dropped publication")
    pair.sub.sql("SET lock_timeout = '2s';" + "TABLE ddlrepl.publications; SELECT pg_sleep(0.1);" * 5)
    reader.execute("COMMIT")
    finish(process)
    require_clean(pair)


@pytest.mark.parametrize("lines", range(1, 5))
def test_a_second_run_finishes_after_a_kill(pair, lines):
    switchover(pair, "--reverse")
    process = start(pair, "clean-up")
    for _ in range(lines):
        process.stdout.readline()
    process.kill()
    process.communicate()
    clean_up(pair)
    require_clean(pair)
