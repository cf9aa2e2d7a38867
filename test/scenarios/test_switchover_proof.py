"""A switchover proves that the subscriber follows this publisher and has everything, or changes nothing."""

import pytest

from background import begin, repeating
from command import check, clone, diff, finish, read_up_to, start, switchover
from harness import Pair

pytestmark = pytest.mark.once

SCHEMA = """
CREATE TABLE t (id serial PRIMARY KEY, v int); INSERT INTO t (v) SELECT generate_series(1, 100);
CREATE INDEX by_v ON t (v); CREATE TABLE hits (page text, n int); INSERT INTO hits VALUES ('home', 0);
CREATE MATERIALIZED VIEW m AS SELECT count(*) FROM t; GRANT SELECT ON t TO alice;
CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
"""
WRITES = "UPDATE t SET v = v + 1 WHERE id = 1; UPDATE hits SET n = n + 1"


@pytest.fixture
def pair(lab):
    pair = lab.pair()
    pair.pub.sql(SCHEMA)
    pair.catch_up()
    return pair


def refusal(pair, *arguments):
    error = switchover(pair, *arguments, status=2).stderr
    pair.pub.sql("INSERT INTO t DEFAULT VALUES")
    pair.catch_up()
    return error


def shard(lab, pub, sub_node):
    pair = Pair(pub, lab.database(sub_node), "shard")
    clone(pair, "--create")
    return pair


@pytest.mark.versions
@pytest.mark.parametrize("subscriber_can_connect", [True, False])
def test_crossed_shards_are_told_apart(lab, subscriber_can_connect):
    one, other = (shard(lab, lab.database(lab.node(), name="app"), lab.subscriber) for _ in range(2))
    if not subscriber_can_connect:  # The worker stays connected, and only the probe can tell.
        other.pub.node.admin.sql("ALTER DATABASE app ALLOW_CONNECTIONS false")
    crossed = Pair(one.pub, other.sub, "shard")
    assert "does not follow the database in --from" in switchover(crossed, status=2).stderr
    assert "does not follow the database in --from" in check(crossed, status=1).stdout
    assert "does not follow the database in --from" in diff(crossed, status=2).stderr
    diff(crossed, "--no-wait")
    check(one)
    switchover(one)


def test_the_end_of_a_cascade_does_not_follow_its_start(lab):
    first = shard(lab, lab.database(), lab.node())
    first.sub.sql("SELECT ddlrepl.bypass_fence(); CREATE PUBLICATION app FOR ALL TABLES; SELECT ddlrepl.publish('app')")
    second = shard(lab, first.sub, lab.node())
    assert "does not follow" in switchover(Pair(first.pub, second.sub, "shard"), status=2).stderr
    for link in (first, second):
        diff(link)
    origins = "SELECT DISTINCT origin FROM ddlrepl.replay_log"
    assert second.sub.column(origins) == [first.sub.value("SELECT ddlrepl.origin()")]
    assert first.pub.value("SELECT count(*) FROM ddlrepl.ddl_events") == 0


DRIFT = {
    "UPDATE t SET v = 0 WHERE id = 77": ["(id)=(77)", "SELECT ddlrepl.resync('public.t');"],
    "DELETE FROM t WHERE id = 78": ["(id)=(78)"],
    "INSERT INTO t VALUES (-5)": ["(id)=(-5)"],
    "DELETE FROM hits": ["table public.hits: rows differ"],
    "UPDATE t SET id = -1 WHERE id = 1": ["(id)=(1)"],
    "INSERT INTO t VALUES (-5); REFRESH MATERIALIZED VIEW m; DELETE FROM t WHERE id = -5": [
        "REFRESH MATERIALIZED VIEW public.m;"
    ],
    "DROP INDEX by_v": ["index public.by_v: only on the publisher"],
    "REVOKE SELECT ON t FROM alice": ["privileges"],
    "ALTER TABLE t ALTER v SET DEFAULT 3": ["column public.t.v: differs"],
    "CREATE TRIGGER swallow BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION f()": ["trigger swallow"],
}


@pytest.mark.parametrize("drift", DRIFT)
def test_drift_is_found_under_writes(pair, drift):
    with repeating(pair.pub, WRITES):
        pair.sub.sql(drift)
        error = refusal(pair)
    assert all(text in error for text in DRIFT[drift]), error


def test_the_cure_and_the_options_let_it_through(pair):
    pair.sub.sql("DELETE FROM t WHERE id = 7; DELETE FROM hits; DROP INDEX by_v")
    assert "by_v" in refusal(pair, "--no-compare-rows")
    assert "in 2 tables" in refusal(pair, "--ignore=by_v", "--jobs=2")
    pair.pub.sql("SELECT ddlrepl.resync('t')")
    assert "in 1 table" in refusal(pair, "--ignore=by_v")
    switchover(pair, "--ignore=by_v", "--no-compare-rows")


def test_what_the_dba_has_added_stays_and_is_named(pair):
    pair.sub.sql("CREATE INDEX ON hits (page); ALTER TABLE t ADD seen date; GRANT SELECT, UPDATE ON t TO alice, bob")
    assert "it lacks public.t.seen" in refusal(pair, "--reverse")
    assert "it lacks public.t.seen" in refusal(pair, "--reverse", "--ignore=t.seen")
    with repeating(pair.pub, WRITES):
        assert "keeps what only it has" in switchover(pair).stderr
    assert pair.sub.query("TABLE hits") == pair.pub.query("TABLE hits")


def held_up(pair, meanwhile, *arguments, status):
    """Runs a switchover that waits for an open transaction, and calls `meanwhile` then."""
    writer = begin(pair.pub, "INSERT INTO hits VALUES ('late', 0)")
    process = start(pair, "switchover", *arguments)
    read_up_to(process, "waiting for open transactions")
    meanwhile()
    writer.execute("COMMIT")
    return finish(process, status)


def test_what_changes_meanwhile_is_looked_at_again(pair):
    feed = "CREATE SUBSCRIPTION feed CONNECTION 'host=/nowhere' PUBLICATION p WITH (connect = false)"
    enable = f"{feed}; ALTER SUBSCRIPTION feed ENABLE"
    assert 'subscription "feed"' in held_up(pair, lambda: pair.pub.sql(enable), status=2).stderr
    pair.pub.sql("ALTER SUBSCRIPTION feed DISABLE")

    def skip_an_event():
        pair.sub.sql("CREATE VIEW v AS SELECT")
        pair.pub.sql("CREATE VIEW v AS SELECT")
        pair.sub.query("SELECT ddlrepl.skip(%s)", pair.blocked("already exists").event_id)

    assert "has skipped" in held_up(pair, skip_an_event, status=2).stderr
    assert "by_v" in held_up(pair, lambda: pair.sub.sql("DROP INDEX by_v"), status=2).stderr


def test_an_index_that_is_queued_meanwhile_is_built_first(lab):
    pair = lab.link()
    pair.sub.sql(f"ALTER DATABASE {pair.sub.name} SET ddlrepl.index_builds = background")
    pair = lab.pair(pub=pair.pub, sub=pair.sub)
    pair.pub.sql(SCHEMA)
    held_up(pair, lambda: pair.pub.sql("CREATE INDEX late ON t (v, id)"), status=0)
    assert pair.sub.value("SELECT indisvalid FROM pg_index WHERE indexrelid = 'late'::regclass")


def test_a_failed_attempt_leaves_nothing_in_the_way_of_replay(lab):
    pair = lab.pair(arguments="roles => true")
    pair.pub.sql(
        f"""{SCHEMA} CREATE DOMAIN d AS int; CREATE UNLOGGED TABLE u (v d); INSERT INTO u VALUES (-1);
            CREATE ROLE leaver; SELECT lo_create(1); ALTER LARGE OBJECT 1 OWNER TO leaver"""
    )
    only_here = "SET ddlrepl.capture = off; CREATE SEQUENCE only_here"
    assert "only_here" in held_up(pair, lambda: pair.pub.sql(only_here), status=2).stderr
    assert pair.sub.query("SELECT v, lo_get(1) IS NOT NULL FROM u") == [(-1, True)]
    pair.pub.sql("DELETE FROM u; ALTER DOMAIN d ADD CHECK (VALUE > 0); SELECT lo_unlink(1); DROP ROLE leaver")
    pair.converge("t")


@pytest.mark.versions
def test_unlogged_rows_are_copied_past_constraints_that_are_not_valid(pair):
    pair.pub.sql(
        """CREATE DOMAIN d AS int; CREATE UNLOGGED TABLE u (v int, w d); CREATE UNLOGGED TABLE child () INHERITS (u);
           INSERT INTO child VALUES (-1, -1); ALTER TABLE u ADD CHECK (v > 0) NOT VALID, ADD CHECK (v < 9);
           ALTER DOMAIN d ADD CHECK (VALUE > 0) NOT VALID"""
    )
    switchover(pair)
    assert pair.sub.query("TABLE u") == [(-1, -1)]
    for row in ("(-1, 1)", "(1, -1)", "(10, 1)"):
        assert pair.sub.fails(f"INSERT INTO child VALUES {row}").sqlstate == "23514"


def test_more_sequences_than_the_lock_table_holds(lab):
    small = {"max_locks_per_transaction": 10, "max_connections": 10, "max_worker_processes": 6, "max_wal_senders": 4}
    pair = lab.link(lab.database(lab.node(**small)), lab.database(lab.node(**small)))
    for_each = "DO $$ BEGIN FOR n IN 1..3000 LOOP EXECUTE format('{}', n, n); COMMIT; END LOOP; END $$"
    pair.pub.sql(for_each.format("CREATE SEQUENCE s%s START %s"))
    assert pair.pub.fails("SELECT count(last_value) FROM pg_sequences").sqlstate == "53200"
    clone(pair, "--create")
    pair.pub.sql(for_each.format("SELECT setval(''s%s'', 10 + %s)") + "; SELECT ddlrepl.sync_sequences()")
    diff(pair, "--unreplicated")
    pair.pub.sql(for_each.format("SELECT setval(''s%s'', 20 + %s, false)"))
    assert "3000 sequences" in switchover(pair).stdout
    assert pair.sub.query("SELECT nextval('s1'), nextval('s3000')") == [(21, 3020)]


def with_synchronous_standby(lab, database):
    standby = lab.node(database.node.installation, start=False)
    standby.become_standby_of(database.node)
    database.node.configure(synchronous_standby_names="walreceiver")
    database.node.reload()
    database.wait_for("SELECT true FROM pg_stat_replication WHERE sync_state = 'sync'")
    return standby


def test_the_fence_and_the_last_writes_reach_synchronous_standbys(lab):
    pair = lab.pair(pub=lab.database(lab.node()), sub=lab.database(lab.node(lab.subscriber.installation)))
    pair.pub.sql(SCHEMA)
    standbys = [with_synchronous_standby(lab, side) for side in (pair.pub, pair.sub)]
    confirmed = "--standbys-have-library"
    for standby, side in zip(standbys, ("publisher", "subscriber")):
        standby.stop()
        assert f"the {side}'s synchronous standby" in switchover(pair, confirmed, "--timeout=2", status=2).stderr
        standby.start()
    with repeating(pair.pub, WRITES):
        switchover(pair, confirmed)
    last = pair.pub.query("TABLE hits")
    for side, standby in zip((pair.pub, pair.sub), standbys):
        side.node.stop("immediate")
        standby.pg_ctl("promote")
        standby.admin.sql("ALTER SYSTEM SET synchronous_standby_names = ''; SELECT pg_reload_conf()")
    old, new = (type(side)(standby, side.name) for side, standby in zip((pair.pub, pair.sub), standbys))
    assert old.fails(WRITES).sqlstate == "25006"
    assert new.query("TABLE hits") == last
    new.sql(WRITES)


def test_the_subscription_may_be_the_synchronous_standby(lab):
    pair = lab.pair(pub=lab.database(lab.node()))
    pair.pub.node.configure(synchronous_standby_names=pair.subscription)
    pair.pub.node.reload()
    pair.pub.sql(SCHEMA)
    switchover(pair, "--reverse")
    switchover(Pair(pair.sub, pair.pub, pair.subscription), "--reverse")
    pair.pub.sql(WRITES)
