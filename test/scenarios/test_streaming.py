"""By itself, the server can decode a streamed transaction by old definitions."""

import pytest

from command import clone, skip_unless_clonable, switchover

pytestmark = pytest.mark.versions

STREAMING = "SELECT subname FROM pg_subscription WHERE substream::text NOT IN ('f', 'false')"
TURNED_OFF = "ddlrepl has turned streaming off"
TABLES = "CREATE TABLE t (n int); CREATE TABLE kept (n int); CREATE TABLE undone (n int)"


@pytest.mark.parametrize(
    "migration, write",
    [
        ("ALTER TABLE t ADD c int", "INSERT INTO t VALUES (1, 42)"),
        ("ALTER TABLE t ALTER n TYPE bigint", "INSERT INTO t VALUES (1)"),
        ("CREATE TABLE u (n int)", "INSERT INTO u VALUES (1)"),
    ],
)
@pytest.mark.parametrize("mode", ["on", pytest.param("parallel", marks=pytest.mark.since(16))])
def test_migration_during_a_large_savepoint_that_is_rolled_back(lab, mode, migration, write):
    pair = lab.pair(TABLES, pub=lab.database(lab.node(logical_decoding_work_mem="64kB")), options=f"streaming = {mode}")
    pair.disable()
    application = pair.pub.connect()
    application.execute("BEGIN; INSERT INTO kept VALUES (1); SAVEPOINT s; INSERT INTO undone VALUES (1)")
    pair.pub.sql(migration)
    application.execute(f"INSERT INTO undone SELECT generate_series(1, 5000); ROLLBACK TO s; {write}; COMMIT")
    pair.enable()
    pair.converge()
    assert pair.sub.column(STREAMING) == [pair.subscription] * lab.preload


def test_subscription_streams_only_on_request_and_needs_preload_after_an_event(pair, lab):
    assert pair.sub.column(STREAMING) == []
    turn_on = f"ALTER SUBSCRIPTION {pair.subscription} SET (streaming = on)"
    assert pair.sub.notices(turn_on) == ""
    pair.pub.sql("CREATE TABLE t ()")
    pair.converge()
    assert (TURNED_OFF in lab.logs()["subscriber"]) != lab.preload
    assert (TURNED_OFF in pair.sub.notices(turn_on)) != lab.preload
    assert pair.sub.column(STREAMING) == [pair.subscription] * lab.preload


@pytest.mark.since(16)
def test_first_event_is_in_a_parallel_transaction_with_or_without_preload(lab):
    publisher = lab.database(lab.node(logical_decoding_work_mem="64kB"))
    pair = lab.pair(
        "CREATE TABLE t (n int PRIMARY KEY)", pub=publisher, options="streaming = parallel, disable_on_error"
    )
    pair.pub.sql("BEGIN; INSERT INTO t SELECT generate_series(1, 5000); ALTER TABLE t ADD c int; COMMIT")
    pair.converge()


@pytest.mark.once
def test_subscriptions_of_the_command_do_not_stream(lab):
    skip_unless_clonable(lab)
    pair = lab.link()
    pair.publish()
    clone(pair)
    assert pair.sub.column(STREAMING) == []
    switchover(pair, "--reverse")
    assert pair.pub.value("SELECT count(*) FROM pg_subscription") == 1 and pair.pub.column(STREAMING) == []
