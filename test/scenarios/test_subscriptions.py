"""Subscriptions that start late, fall behind, are altered, or are still copying a table."""

import pytest

from harness import SqlError

TABLE = "CREATE TABLE t (id int PRIMARY KEY, v int);"
ROWS = "INSERT INTO t SELECT g, g FROM generate_series(1, 100) g;"


def hold_back(pair):
    """Stall the apply worker on a lock, until the returned session commits."""
    pair.pub.sql("CREATE TABLE IF NOT EXISTS gate (n serial PRIMARY KEY)")
    pair.catch_up()
    holder = pair.sub.connect()
    holder.execute("BEGIN; LOCK gate IN SHARE MODE")
    pair.pub.sql("INSERT INTO gate DEFAULT VALUES")
    pair.sub.wait_for("SELECT count(*) FROM pg_locks WHERE NOT granted AND relation = 'gate'::regclass")
    return holder


@pytest.mark.parametrize("copy_data", ["true", "false"])
def test_late_subscription_replays_no_history(lab, copy_data):
    pair = lab.link()
    pair.publish()
    pair.pub.sql(
        "CREATE TABLE t (id int PRIMARY KEY); ALTER TABLE t ADD v int;" + (ROWS if copy_data == "true" else "")
    )
    pair.sub.sql(TABLE)
    pair.subscribe(f"copy_data = {copy_data}")
    pair.converge()
    pair.pub.sql("ALTER TABLE t ADD w int")
    pair.converge()
    assert pair.outcomes() == ["applied"]


def test_publish_after_the_subscription_exists(lab):
    pair = lab.link()
    pair.both(TABLE)
    pair.pub.sql("CREATE PUBLICATION app FOR TABLE t")
    pair.subscribe()
    pair.catch_up()
    pair.pub.sql("CREATE EXTENSION ddlrepl; SELECT ddlrepl.publish('app'); ALTER TABLE t ADD before int;" + ROWS)
    pair.catch_up()
    pair.alter("REFRESH PUBLICATION")
    pair.pub.sql("ALTER TABLE t ADD after int")
    pair.converge()
    assert pair.outcomes() == ["applied", "applied"]


def test_extension_created_after_the_subscription(lab):
    pair = lab.link()
    pair.both(TABLE)
    pair.pub.sql("CREATE PUBLICATION app FOR ALL TABLES")
    pair.sub.sql(f"CREATE SUBSCRIPTION {pair.subscription} CONNECTION '{pair.pub.dsn}' PUBLICATION app")
    pair.catch_up()
    pair.sub.sql("CREATE EXTENSION ddlrepl")
    pair.pub.sql("CREATE EXTENSION ddlrepl; SELECT ddlrepl.publish('app'); ALTER TABLE t ADD w int;" + ROWS)
    pair.converge()


def test_subscription_made_without_connecting(lab):
    pair = lab.link()
    pair.publish()
    pair.pub.query("SELECT pg_create_logical_replication_slot(%s, 'pgoutput')", pair.subscription)
    pair.subscribe("connect = false")
    pair.pub.sql(TABLE + ROWS)
    pair.enable()
    pair.catch_up()
    pair.alter("REFRESH PUBLICATION")
    pair.converge()


def test_disabled_subscription_catches_up(pair):
    pair.disable()
    pair.pub.sql(TABLE + ROWS + "ALTER TABLE t RENAME TO u; DROP TABLE u;" + TABLE + ROWS)
    pair.enable()
    pair.converge()


def test_refresh_copies_nothing_twice(pair):
    pair.pub.sql("CREATE TABLE keyless AS SELECT 1 AS n;" + TABLE + ROWS)
    pair.catch_up()
    pair.alter("REFRESH PUBLICATION")
    pair.pub.sql("ALTER TABLE t ADD w int")
    pair.converge()


@pytest.mark.parametrize("action", ["REFRESH PUBLICATION", "SET PUBLICATION app"])
@pytest.mark.parametrize(
    "change",
    [
        "ALTER TABLE t RENAME TO u",
        "CREATE TABLE u AS TABLE t; DROP TABLE t",
        "CREATE TABLE u (); ALTER TABLE t ADD w int",
    ],
    ids=["renamed", "dropped", "created"],
)
def test_refresh_while_behind_loses_no_rows(pair, change, action):
    pair.pub.sql(TABLE)
    holder = hold_back(pair)
    pair.pub.sql(ROWS + change)
    try:
        pair.alter(action)
    except SqlError as refusal:
        assert refusal.hint or "does not exist" in refusal.message
    holder.execute("COMMIT")
    pair.converge()


def test_add_drop_and_set_publication(lab):
    pair = lab.pair(TABLE + "CREATE TABLE u (id int PRIMARY KEY)", scope="FOR TABLE t")
    pair.pub.sql("CREATE PUBLICATION more FOR TABLE u; SELECT ddlrepl.publish('more'); INSERT INTO u VALUES (1)")
    pair.catch_up()
    pair.alter("ADD PUBLICATION more")
    pair.converge()
    pair.pub.sql("ALTER TABLE u ADD a int; ALTER TABLE t ADD a int")
    pair.converge()
    pair.alter("DROP PUBLICATION app")
    pair.pub.sql("ALTER TABLE u ADD b int")
    pair.converge()
    pair.pub.sql(ROWS)
    pair.catch_up()
    pair.alter("SET PUBLICATION app, more")
    pair.converge()
    pair.pub.sql("ALTER TABLE t ADD c int")
    pair.converge()


@pytest.mark.parametrize(
    "change",
    [
        "ALTER TABLE t ALTER v TYPE bigint USING v * 10",
        "ALTER TABLE t ADD w int DEFAULT 1; UPDATE t SET w = 2 WHERE id = 1",
        "ALTER TABLE t DROP v",
        "ALTER TABLE t RENAME TO u",
        "ALTER TABLE t ADD luck float8 DEFAULT random()",
        "DROP TABLE t",
    ],
)
def test_ddl_on_a_table_whose_copy_has_not_begun(lab, change):
    node = lab.node(lab.subscriber.installation, max_sync_workers_per_subscription=0)
    pair = lab.link(sub=lab.database(node))
    pair.both(TABLE)
    pair.pub.sql(ROWS)
    pair.publish()
    pair.subscribe()
    pair.in_state("copying")
    pair.disable()
    pair.pub.sql(change)
    node.configure(max_sync_workers_per_subscription=2)
    node.reload()
    pair.enable()
    pair.converge(patient=True)


def test_ddl_on_a_table_that_is_being_copied(lab):
    pair = lab.link()
    pair.both(TABLE + "CREATE TABLE gate (id int PRIMARY KEY)")
    pair.pub.sql(ROWS)
    pair.sub.sql(
        """CREATE FUNCTION pause() RETURNS trigger LANGUAGE plpgsql AS
             'BEGIN PERFORM pg_advisory_xact_lock_shared(1); RETURN NEW; END';
           CREATE TRIGGER pause BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION pause();
           ALTER TABLE t ENABLE REPLICA TRIGGER pause"""
    )
    pair.publish()
    pair.subscribe("enabled = false")
    pair.pub.sql(
        """INSERT INTO t VALUES (101, 1); ALTER TABLE gate ADD n int; ALTER TABLE t ALTER v TYPE bigint USING v * 10;
           UPDATE t SET v = v + 1 WHERE id < 5; CREATE TABLE u AS TABLE t"""
    )
    holder = pair.sub.connect()
    holder.execute("SELECT pg_advisory_lock(1); BEGIN; SELECT FROM gate")
    pair.enable()
    pair.sub.wait_for("SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND NOT granted")
    holder.execute("COMMIT")
    pair.sub.wait_for("SELECT to_regclass('u')")
    holder.execute("SELECT pg_advisory_unlock(1)")
    pair.catch_up(patient=True)
    pair.sub.sql("DROP FUNCTION pause CASCADE")
    pair.converge()


@pytest.mark.once
def test_index_build_that_outlasts_the_sender_timeout(lab):
    pair = lab.pair(TABLE, pub=lab.database(lab.node(wal_sender_timeout="1s")))
    pair.pub.sql(
        """CREATE FUNCTION slow(n int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS $$ BEGIN
             PERFORM pg_advisory_xact_lock_shared(1); RETURN n;
           END $$; INSERT INTO t VALUES (1, 1)"""
    )
    pair.catch_up()
    pair.sub.sql(f"ALTER DATABASE {pair.sub.name} SET ddlrepl.lock_timeout = 0")
    pair.disable()
    holder = pair.sub.connect()
    holder.execute("SELECT pg_advisory_lock(1)")
    pair.enable()
    pair.pub.sql("CREATE INDEX ON t (slow(v)); INSERT INTO t VALUES (2, 2)")
    pair.sub.wait_for("SELECT count(*) FROM pg_locks WHERE NOT granted AND waitstart < now() - interval '3s'")
    holder.execute("SELECT pg_advisory_unlock(1)")
    pair.converge()
    assert "replication timeout" not in pair.pub.node.log()
    assert pair.outcomes() == ["applied", "applied"]
