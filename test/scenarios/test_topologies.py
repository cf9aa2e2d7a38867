"""Each event applies once on each node, however the nodes are connected and the transactions are sent."""

import pytest

from harness import SqlError

MIGRATION = """
CREATE TABLE {0} (id int PRIMARY KEY); INSERT INTO {0} SELECT generate_series(1, 20);
ALTER TABLE {0} ADD at timestamptz DEFAULT now(); ALTER TABLE {0} ADD luck float8 DEFAULT random();
CREATE TABLE {0}_copy AS SELECT id, random() FROM {0}; UPDATE {0}_copy SET id = -id; DELETE FROM {0} WHERE id = 1;
"""

LARGE = """
CREATE TABLE t (id int PRIMARY KEY, pad text); INSERT INTO t SELECT g, md5(g::text) FROM generate_series(1, 3000) g;
SAVEPOINT s; ALTER TABLE t ADD undone int; CREATE TABLE undone AS TABLE t; ROLLBACK TO s;
ALTER TABLE t ADD luck float8 DEFAULT random(); CREATE TABLE c AS TABLE t; DELETE FROM t WHERE id < 100;
"""


def applied_twice(database):
    query = "SELECT event_id FROM ddlrepl.replay_log WHERE outcome = 'applied' GROUP BY origin, event_id"
    return database.column(query + " HAVING count(*) > 1")


def test_one_to_many(lab, pair):
    other = lab.link(pair.pub)
    other.subscribe()
    pair.pub.sql(MIGRATION.format("t"))
    pair.converge()
    other.converge()


def test_many_to_one(lab, pair):
    other = lab.pair(sub=pair.sub)
    pair.pub.sql(MIGRATION.format("north"))
    other.pub.sql(MIGRATION.format("south"))
    pair.converge("north", "north_copy")
    other.converge("south", "south_copy")
    assert pair.events()[0].origin != other.events()[0].origin


def test_origin_settles_which_event_to_skip(lab, pair):
    other = lab.pair(sub=pair.sub)
    pair.sub.sql("CREATE VIEW taken AS SELECT")
    for source in (pair, other):
        source.pub.sql("CREATE VIEW taken AS SELECT")
    first, second = pair.blocked("already exists"), other.blocked("already exists")
    assert first.event_id == second.event_id
    assert "origin" in str(pair.sub.fails(f"SELECT ddlrepl.skip({first.event_id})"))
    pair.sub.query("SELECT ddlrepl.skip(%s, origin => %s)", first.event_id, first.origin)
    pair.catch_up(patient=True)
    assert other.blocked("already exists").origin == second.origin


@pytest.mark.parametrize("scope, arguments", [("FOR ALL TABLES", ""), ("", "schemas => '{public}'")])
def test_cascade(lab, scope, arguments):
    first = lab.pair(scope=scope, arguments=arguments)
    second = lab.link(first.sub, lab.database(lab.publisher), publication="onward")
    second.publish(scope, arguments)
    second.subscribe()
    first.pub.sql(MIGRATION.format("t"))
    first.converge()
    second.converge()
    first.sub.sql("CREATE VIEW from_the_middle AS TABLE t")
    second.converge()
    assert second.sub.value("SELECT count(DISTINCT origin) FROM ddlrepl.replay_log") == 2
    assert applied_twice(second.sub) == []


def test_event_that_two_subscriptions_deliver_runs_once(lab):
    first = lab.pair("CREATE TABLE a (n int PRIMARY KEY); CREATE TABLE b (n int PRIMARY KEY)", scope="FOR TABLE a")
    second = lab.link(first.pub, first.sub, publication="second")
    second.publish("FOR TABLE b")
    second.subscribe()
    second.catch_up()
    first.pub.sql(
        """ALTER TABLE a ADD m int; ALTER TABLE b ADD m int; INSERT INTO a VALUES (1, 1); INSERT INTO b VALUES (2, 2);
           GRANT SELECT ON a, b TO bob"""
    )
    first.catch_up(patient=True)
    second.converge(patient=True)
    first.pub.sql("DROP TABLE a, b")
    first.catch_up(patient=True)
    second.converge(patient=True)


def test_second_subscription_to_the_same_table_is_refused(lab):
    first = lab.pair("CREATE TABLE t (n int PRIMARY KEY)")
    with pytest.raises(SqlError) as refusal:
        lab.link(first.pub, first.sub).subscribe()
    assert refusal.value.hint
    first.pub.sql("INSERT INTO t VALUES (1)")
    first.converge()


def test_two_databases_of_one_cluster(lab):
    pair = lab.pair(sub=lab.database(lab.publisher))
    pair.pub.sql(MIGRATION.format("t"))
    pair.converge()


@pytest.mark.since(16)
def test_three_peers_all_write_to_a_new_table(lab):
    peers = [lab.database(node) for node in (lab.publisher, lab.subscriber, lab.publisher)]
    links = [lab.link(pub, sub) for pub in peers for sub in peers if pub is not sub]
    for pair in links[::2]:
        pair.publish()
    for pair in links:
        pair.subscribe("origin = none, copy_data = false")
    peers[0].sql("CREATE TABLE t (n int PRIMARY KEY)")
    for pair in links:
        pair.catch_up()
    for number, peer in enumerate(peers):
        peer.sql(f"INSERT INTO t VALUES ({number})")
    for pair in links:
        pair.catch_up()
    assert [peer.column("SELECT n FROM t ORDER BY n") for peer in peers] == [[0, 1, 2]] * 3


@pytest.mark.since(16)
def test_two_way(lab):
    forth = lab.link()
    back = lab.link(forth.sub, forth.pub)
    for pair in (forth, back):
        pair.publish()
    for pair in (forth, back):
        pair.subscribe("origin = none, copy_data = false")
    for pair, table in ((forth, "a"), (back, "b")):
        pair.pub.sql(MIGRATION.format(table))
        pair.converge()
    for pair, table in ((forth, "b"), (back, "a")):
        pair.pub.sql(f"INSERT INTO {table} VALUES (99); ALTER TABLE {table} ADD from_the_other_side int")
        pair.converge()
    forth.converge()
    count = "SELECT count(*) FROM ddlrepl.ddl_events"
    assert forth.pub.value(count) == forth.sub.value(count)
    assert applied_twice(forth.pub) == applied_twice(forth.sub) == []


def streaming_publisher(lab):
    return lab.database(lab.node(logical_decoding_work_mem="64kB", shared_preload_libraries="ddlrepl"))


def test_truncating_a_table_without_partitions_leaves_streaming_intact(lab):
    pair = lab.pair(pub=streaming_publisher(lab), options="streaming = on")
    pair.pub.sql(
        """CREATE TABLE p (n int) PARTITION BY LIST (n); BEGIN; LOCK p; SAVEPOINT s; TRUNCATE p; COMMIT;
           DO $$ BEGIN FOR i IN 1..400 LOOP EXECUTE format('CREATE TYPE t%s AS ENUM ()', i); COMMIT; END LOOP; END $$"""
    )
    pair.converge()
    assert "invalid transaction ID" not in pair.sub.node.log()


@pytest.mark.parametrize("streaming", ["on", pytest.param("parallel", marks=pytest.mark.since(16))])
@pytest.mark.parametrize("end", ["COMMIT", "ROLLBACK"])
def test_streamed_transaction(lab, streaming, end):
    publisher = streaming_publisher(lab)
    pair = lab.pair(pub=publisher, options=f"streaming = {streaming}")
    session = publisher.connect()
    session.execute("BEGIN;" + LARGE)
    publisher.sql("CREATE TABLE meanwhile AS SELECT 1 AS n")
    publisher.wait_for("SELECT stream_txns FROM pg_stat_replication_slots WHERE slot_name = %s", pair.subscription)
    session.execute(end)
    pair.converge()


@pytest.mark.parametrize("options", ["", pytest.param("two_phase = true", marks=pytest.mark.since(15))])
@pytest.mark.parametrize("end", ["COMMIT", "ROLLBACK"])
def test_prepared_transaction(lab, options, end):
    pair = lab.pair(options=options)
    if options:
        pair.sub.wait_for("SELECT subtwophasestate = 'e' FROM pg_subscription WHERE subname = %s", pair.subscription)
    pair.pub.sql(f"BEGIN; {MIGRATION.format('t')} PREPARE TRANSACTION 'later'")
    pair.catch_up()
    assert pair.sub.value("SELECT count(*) FROM pg_prepared_xacts") == (1 if options else 0)
    pair.pub.sql(f"CREATE TABLE meanwhile AS SELECT 1 AS n; {end} PREPARED 'later'")
    pair.converge()


def test_binary_mode(lab):
    pair = lab.pair(options="binary = true")
    pair.pub.sql(MIGRATION.format("t") + "ALTER TABLE t ALTER id TYPE bigint; INSERT INTO t VALUES (1)")
    pair.converge()
