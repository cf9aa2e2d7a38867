"""Publishers and subscribers as DBAs set them up."""

import threading

import pytest

from harness import Database, Pair, wait_until

KEYED = "CREATE TABLE t (id int PRIMARY KEY, v text)"

# Each call takes a moment on the subscriber alone, and waits there while advisory lock 1 is taken.
SLOW = """CREATE FUNCTION slow() RETURNS bool LANGUAGE plpgsql AS $$ BEGIN
  PERFORM pg_advisory_xact_lock_shared(1), pg_sleep(0.1 * count(*)) FROM pg_subscription; RETURN true; END $$"""


@pytest.mark.once
def test_many_short_statements_outlast_the_sender_timeout(lab):
    pair = lab.pair(f"{KEYED}; {SLOW}", pub=lab.database(lab.node(wal_sender_timeout="2s")))
    pair.pub.sql("BEGIN; INSERT INTO t VALUES (1);" + "ALTER TABLE t ADD CHECK (slow());" * 30 + "COMMIT")
    pair.converge()
    assert "replication timeout" not in pair.pub.node.log()


@pytest.mark.versions
def test_subscriber_stays_synchronous_during_a_long_replay(lab):
    node = lab.node(lab.subscriber.installation, **{"ddlrepl.lock_timeout": 0})
    pub = lab.database(lab.node(synchronous_standby_names="*", synchronous_commit="local"))
    pair = lab.pair(f"{KEYED}; {SLOW}", pub=pub, sub=lab.database(node))
    holder = pair.sub.connect()
    holder.execute("SELECT pg_advisory_lock(1)")
    pair.pub.sql("BEGIN; INSERT INTO t VALUES (1); ALTER TABLE t ADD CHECK (slow()); COMMIT")
    began = pair.sub.wait_for("SELECT max(waitstart) FROM pg_locks WHERE NOT granted")
    pair.pub.wait_for("SELECT reply_time > %s + interval '0.5s' FROM pg_stat_replication", began)
    assert pair.pub.query("SELECT sync_state, flush_lsn < sent_lsn FROM pg_stat_replication") == [("sync", True)]
    node.restart("immediate")  # The heartbeat must not have confirmed what was not committed.
    pair.converge()


def test_read_only_subscriber(lab):
    pair = lab.pair(KEYED)
    pair.sub.sql("CREATE VIEW taken AS SELECT")
    pair.disable()
    pair.sub.sql(f"ALTER DATABASE {pair.sub.name} SET default_transaction_read_only = on")
    pair.sub.query(f"ALTER SUBSCRIPTION {pair.subscription} ENABLE")
    pair.pub.sql("INSERT INTO t VALUES (1); ALTER TABLE t ADD r float8 DEFAULT random(); CREATE INDEX taken ON t (v)")
    event_id = pair.blocked('"taken" already exists').event_id
    pair.sub.sql(f"SELECT ddlrepl.override({event_id}, 'DROP VIEW taken; CREATE INDEX taken ON t (v)')")
    pair.catch_up()
    pair.sub.query(f"ALTER DATABASE {pair.sub.name} RESET default_transaction_read_only")
    pair.converge()


@pytest.mark.once
def test_cascade_forwards_only_what_is_in_the_onward_scope(lab):
    tables = "CREATE TABLE inside (id int PRIMARY KEY); CREATE TABLE outside (id int PRIMARY KEY)"
    first = lab.pair(tables)
    second = lab.link(first.sub, lab.database(), publication="onward")
    second.sub.sql(tables)
    second.publish("FOR TABLE inside")
    second.subscribe()
    second.catch_up()

    def third_node_after(statement, query):
        first.pub.sql(statement)
        first.catch_up()
        second.catch_up()
        return second.sub.column(
            f"SELECT {query} FROM pg_class WHERE relname IN ('inside', 'outside') ORDER BY relname"
        )

    readable = "has_table_privilege('bob', oid, 'SELECT')"
    assert third_node_after("GRANT SELECT ON inside, outside TO bob", readable) == [True, False]
    second.sub.sql("GRANT SELECT ON outside TO bob")
    assert third_node_after("REVOKE ALL ON ALL TABLES IN SCHEMA public FROM bob", readable) == [False, True]
    second.sub.sql("ALTER TABLE outside OWNER TO alice")
    reassign = "ALTER TABLE inside OWNER TO alice; ALTER TABLE outside OWNER TO alice; REASSIGN OWNED BY alice TO bob"
    assert third_node_after(reassign, "relowner::regrole::text") == ["bob", "alice"]
    assert third_node_after("DROP TABLE inside, outside", "relname") == ["outside"]


def follows_ddl_after_the_cure(pair):
    publish, refresh = pair.in_state("misconfigured").hint.removeprefix("Run ").split(" on the publisher, and then ")
    pair.pub.sql(publish)
    pair.sub.sql(refresh.split(" here.")[0])
    pair.in_state("streaming")
    pair.pub.sql("CREATE TABLE later (id int PRIMARY KEY); INSERT INTO later VALUES (1)")
    pair.converge("later")


@pytest.mark.once
def test_publication_that_carries_events_but_gets_none(lab, pair):
    other = lab.link(pair.pub, publication="plain")
    other.pub.sql("CREATE PUBLICATION plain FOR ALL TABLES")
    other.subscribe()
    other.pub.sql("CREATE VIEW missed AS SELECT")
    other.catch_up()
    follows_ddl_after_the_cure(other)

    other.pub.sql("SELECT ddlrepl.unpublish('plain'); CREATE VIEW missed_too AS SELECT")
    other.in_state("misconfigured")


@pytest.mark.once
@pytest.mark.since(17)
def test_subscriber_made_by_pg_createsubscriber(lab):
    primary, standby = lab.node(), lab.node(start=False)
    pub = lab.database(primary)
    lab.link(pub).publish()
    standby.become_standby_of(primary)
    standby.stop()
    arguments = ["-D", standby.data, "-P", pub.dsn, "-d", pub.name, "-s", standby.folder, "-U", "postgres"]
    standby.installation.run_as_server("pg_createsubscriber", *arguments, "--subscription", "made", cwd=standby.folder)
    standby.start()
    follows_ddl_after_the_cure(Pair(pub, Database(standby, pub.name), "made"))


@pytest.mark.once
def test_publish_does_not_hold_up_readers(lab):
    database = lab.database()
    database.sql("CREATE EXTENSION ddlrepl; CREATE TABLE a (n int); CREATE TABLE b (n int); INSERT INTO a VALUES (1)")
    report, dba = database.connect(), database.connect()
    report.execute("BEGIN; TABLE b")
    script = "BEGIN; CREATE PUBLICATION app FOR ALL TABLES; SELECT ddlrepl.publish('app'); COMMIT"
    assert database.fails(f"SET lock_timeout = '200ms'; {script}").sqlstate == "55P03"

    publisher = threading.Thread(target=dba.execute, args=[script])
    publisher.start()
    waits = "SELECT wait_event_type IN ('Lock', 'Extension') FROM pg_stat_activity WHERE pid = %s"
    database.wait_for(waits, dba.connection.get_backend_pid())
    database.sql("TABLE b; UPDATE a SET n = 2")
    report.execute("COMMIT")
    wait_until(lambda: not publisher.is_alive(), "publish to end")
    assert database.column("SELECT relreplident FROM pg_class WHERE relname IN ('a', 'b')") == ["f", "f"]
    assert database.value("SELECT count(*) FROM ddlrepl.ddl_events") == 1
