"""The server can decode a streamed transaction by old definitions, so a subscription streams only on request."""

import pytest

from command import check, clone, skip_unless_clonable, switchover

pytestmark = [pytest.mark.once, pytest.mark.versions]

STREAMING = "SELECT subname FROM pg_subscription WHERE substream::text NOT IN ('f', 'false')"
WARNING = "streams open transactions"


@pytest.mark.parametrize(
    "migration, write",
    [
        ("ALTER TABLE t ADD c int", "INSERT INTO t VALUES (1, 42)"),
        ("ALTER TABLE t ALTER n TYPE bigint", "INSERT INTO t VALUES (1)"),
        ("CREATE TABLE u (n int)", "INSERT INTO u VALUES (1)"),
    ],
)
def test_migration_during_a_large_savepoint_that_is_rolled_back(lab, migration, write):
    tables = "CREATE TABLE t (n int); CREATE TABLE kept (n int); CREATE TABLE undone (n int)"
    pair = lab.pair(tables, pub=lab.database(lab.node(logical_decoding_work_mem="64kB")))
    pair.disable()
    application = pair.pub.connect()
    application.execute("BEGIN; INSERT INTO kept VALUES (1); SAVEPOINT s; INSERT INTO undone VALUES (1)")
    pair.pub.sql(migration)
    application.execute(f"INSERT INTO undone SELECT generate_series(1, 5000); ROLLBACK TO s; {write}; COMMIT")
    pair.enable()
    pair.converge()


def test_streaming_on_request_gets_a_warning(lab):
    pair = lab.link()
    pair.publish()
    alter = f"ALTER SUBSCRIPTION {pair.subscription}"
    assert WARNING in pair.sub.notices(
        f"""CREATE EXTENSION ddlrepl;
            CREATE SUBSCRIPTION {pair.subscription} CONNECTION '{pair.pub.dsn}' PUBLICATION app WITH (STREAMING)"""
    )
    pair.catch_up()
    assert pair.sub.column(STREAMING) == [pair.subscription]
    assert WARNING in check(pair, status=1).stdout
    assert pair.sub.notices(f"{alter} SET (binary = true); {alter} SET (streaming = off)") == ""
    assert WARNING not in check(pair).stdout
    assert f"HINT:  Run {alter} SET (streaming = off)." in pair.sub.notices(f"{alter} SET (streaming = on)")


def test_subscription_that_is_older_than_the_extension_gets_a_warning(lab):
    database = lab.database(lab.subscriber)
    database.sql("CREATE SUBSCRIPTION old CONNECTION '' PUBLICATION app WITH (connect = false, streaming = on)")
    assert database.notices("CREATE EXTENSION ddlrepl").count(WARNING) == 1
    database.sql("DROP EXTENSION ddlrepl; CREATE EXTENSION ddlrepl VERSION '1.0'")
    assert WARNING in database.notices("ALTER EXTENSION ddlrepl UPDATE")


def test_subscriptions_of_the_command_do_not_stream(lab):
    skip_unless_clonable(lab)
    pair = lab.link()
    pair.publish()
    assert "turned streaming off" not in clone(pair).stderr
    assert pair.sub.column(STREAMING) == []
    switchover(pair, "--reverse")
    assert pair.pub.value("SELECT count(*) FROM pg_subscription") == 1 and pair.pub.column(STREAMING) == []
