"""Partitions that come, go and are truncated while their rows travel under the name of their root."""

import pytest

from command import clone, skip_unless_clonable

pytestmark = pytest.mark.versions

BY_ROOT = "WITH (publish_via_partition_root)"
SCHEMA = """CREATE TABLE p (id int, v int) PARTITION BY RANGE (id);
            CREATE TABLE low PARTITION OF p FOR VALUES FROM (0) TO (10);
            CREATE TABLE middle PARTITION OF p FOR VALUES FROM (10) TO (20) PARTITION BY RANGE (id);
            CREATE TABLE leaf PARTITION OF middle DEFAULT; CREATE TABLE t (LIKE p);"""
ROWS = "INSERT INTO p VALUES (1, 1), (11, 11); INSERT INTO t VALUES (21, 21);"
ATTACH = "ALTER TABLE p ATTACH PARTITION t DEFAULT;"


def unsubscribed(lab):
    pair = lab.link()
    pair.both(SCHEMA)
    pair.publish(f"FOR ALL TABLES {BY_ROOT}")
    pair.pub.sql(ROWS)
    return pair


@pytest.mark.parametrize(
    "statement",
    [
        "ALTER TABLE p DETACH PARTITION low",
        "ALTER TABLE p DETACH PARTITION low CONCURRENTLY",
        "ALTER TABLE p DETACH PARTITION middle",
        "ALTER TABLE middle DETACH PARTITION leaf",
        ATTACH,
        f"{ATTACH} ALTER TABLE p DETACH PARTITION t",
        "CREATE TABLE n (LIKE p); INSERT INTO n VALUES (31, 31); ALTER TABLE p ATTACH PARTITION n DEFAULT",
        "ALTER PUBLICATION app SET (publish_via_partition_root = false)",
        "TRUNCATE low",
    ],
)
def test_statement_comes_before_the_first_copy(lab, statement):
    pair = unsubscribed(lab)
    pair.subscribe("enabled = false")
    pair.pub.sql(statement)
    pair.enable()
    pair.converge(patient=True)


def test_table_that_is_not_copied_yet_is_attached_to_one_that_is(lab):
    pair = unsubscribed(lab)
    pair.sub.sql(
        """CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE ''not yet''; END';
           CREATE TRIGGER refuse BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION refuse();
           ALTER TABLE t ENABLE REPLICA TRIGGER refuse"""
    )
    pair.subscribe()
    pair.sub.wait_for("SELECT srsubstate = 'r' FROM pg_subscription_rel WHERE srrelid = 'p'::regclass")
    pair.pub.sql(f"{ATTACH} INSERT INTO p VALUES (22, 22)")
    status = pair.blocked("copied again")
    pair.sub.query("SELECT ddlrepl.approve(%s)", status.event_id)
    pair.sub.wait_for("SELECT relispartition FROM pg_class WHERE relname = 't'")
    pair.sub.sql("DROP FUNCTION refuse CASCADE")
    pair.converge(patient=True)


@pytest.mark.parametrize(
    "statement",
    [
        "TRUNCATE low",
        "TRUNCATE middle, t",
        "TRUNCATE p",
        "SET ddlrepl.capture = off; TRUNCATE leaf",
        "BEGIN; INSERT INTO p VALUES (2, 2); TRUNCATE low; INSERT INTO p VALUES (3, 3); COMMIT",
        "BEGIN; SAVEPOINT s; TRUNCATE low; ROLLBACK TO s; COMMIT",
        """ALTER TABLE low ADD UNIQUE (id); INSERT INTO p VALUES (12, 1); DELETE FROM p WHERE id = 11;
           ALTER TABLE leaf ADD FOREIGN KEY (v) REFERENCES low (id); TRUNCATE low CASCADE""",
        """CREATE FUNCTION refill() RETURNS trigger LANGUAGE plpgsql
             AS 'BEGIN INSERT INTO p VALUES (5, 5); RETURN NULL; END';
           CREATE TRIGGER refill AFTER TRUNCATE ON low EXECUTE FUNCTION refill(); TRUNCATE low""",
    ],
)
def test_truncate_of_a_partition_arrives(lab, statement):
    pair = lab.pair(scope=f"FOR ALL TABLES {BY_ROOT}")
    pair.pub.sql(SCHEMA + ROWS + statement)
    pair.converge()


def test_new_partition_stays_watched_after_a_truncate_is_rolled_back(lab):
    pair = lab.pair(scope=f"FOR ALL TABLES {BY_ROOT}")
    pair.pub.sql(f"BEGIN; {SCHEMA} SAVEPOINT s; TRUNCATE t; ROLLBACK TO s; COMMIT")
    assert not pair.pub.column("SELECT error FROM ddlrepl.status WHERE error IS NOT NULL")


def test_truncate_stays_out_of_a_publication_that_leaves_it_out(lab):
    pair = lab.pair(SCHEMA, "FOR TABLE p WITH (publish_via_partition_root, publish = 'insert')")
    pair.pub.sql(ROWS + "TRUNCATE low")
    pair.catch_up()
    assert pair.sub.column("SELECT id FROM low") == [1]


def test_truncate_passes_through_a_cascade(lab):
    pair = lab.pair(scope=f"FOR ALL TABLES {BY_ROOT}")
    onward = lab.pair(scope=f"FOR ALL TABLES {BY_ROOT}", pub=pair.sub, sub=lab.database(lab.publisher))
    pair.pub.sql(SCHEMA + ROWS + "TRUNCATE low")
    pair.converge()
    onward.converge()


@pytest.mark.parametrize("name, bounds", [("low", "(0) TO (5)"), ("middle", "(10) TO (30)")])
def test_partition_is_attached_again(lab, name, bounds):
    pair = lab.pair(SCHEMA, f"FOR TABLE p {BY_ROOT}")
    again = f"ALTER TABLE p ATTACH PARTITION {name} FOR VALUES FROM {bounds};"
    detach = f"ALTER TABLE p DETACH PARTITION {name};"
    pair.pub.sql(f"{ROWS} {detach} UPDATE {name} SET id = id + 1; {again} {detach} {again}")
    pair.converge("p", "low", "middle", "leaf")
    pair.pub.sql(detach)
    pair.catch_up()
    pair.sub.sql(f"INSERT INTO {name} VALUES ({3 if name == 'low' else 13}, 0)")
    pair.pub.sql(again)
    pair.blocked("own rows")


@pytest.mark.parametrize("scope", ["FOR ALL TABLES", f"FOR ALL TABLES {BY_ROOT}", f"FOR TABLE p {BY_ROOT}"])
def test_clone_while_a_detach_is_pending(lab, scope):
    skip_unless_clonable(lab)
    pair = lab.link()
    pair.pub.sql(SCHEMA + ROWS)
    pair.publish(scope)
    reader = pair.pub.connect()
    reader.execute("BEGIN; TABLE p")
    pair.pub.fails("SET statement_timeout = '1s'; ALTER TABLE p DETACH PARTITION low CONCURRENTLY")
    reader.execute("COMMIT")
    clone(pair)
    assert pair.sub.column("SELECT id FROM p") == [11]
    pair.pub.sql("ALTER TABLE p DETACH PARTITION low FINALIZE; INSERT INTO low VALUES (2, 2)")
    pair.converge(*([] if "ALL" in scope else ["p"]))


@pytest.mark.parametrize("change", ["RENAME TO q", "SET SCHEMA s"])
def test_root_gets_another_name_between_rows(lab, change):
    pair = lab.pair(f"{SCHEMA} CREATE SCHEMA s", f"FOR ALL TABLES {BY_ROOT}")
    rows = "INSERT INTO low VALUES (2, 2); INSERT INTO leaf VALUES (12, 12);"
    pair.pub.sql(f"BEGIN; {rows} ALTER TABLE p {change}; {rows} COMMIT; {rows}")
    pair.converge()


def with_two_publications(lab, first, second, subscribed):
    pair = lab.link()
    pair.both(f"{SCHEMA} CREATE EXTENSION ddlrepl")
    for name, scope in [("app", first), ("second", second)]:
        pair.pub.sql(f"CREATE PUBLICATION {name} {scope}; SELECT ddlrepl.publish('{name}', share_events => true)")
    pair.pub.sql(ROWS)
    pair.sub.sql(f"CREATE SUBSCRIPTION {pair.subscription} CONNECTION '{pair.pub.dsn}' PUBLICATION {subscribed}")
    pair.catch_up()
    return pair


ROOT = f"FOR TABLE p {BY_ROOT}"
ADD_PUBLICATION = "ALTER SUBSCRIPTION {} ADD PUBLICATION second"


@pytest.mark.parametrize(
    "first, second, subscribed, on_publisher, on_subscriber",
    [
        (ROOT, "FOR TABLE low", "app, second", "", ""),
        (ROOT, "FOR ALL TABLES", "app, second", "", ""),
        (ROOT, "FOR TABLE low", "app", "", ADD_PUBLICATION),
        (ROOT, "FOR TABLE t", "app, second", "ALTER PUBLICATION second ADD TABLE low", ""),
        ("FOR TABLE low", f"FOR TABLE t {BY_ROOT}", "app, second", "ALTER PUBLICATION second ADD TABLE p", ""),
        (ROOT, "FOR TABLE t, low", "app, second", "ALTER PUBLICATION second DROP TABLE low", ""),
        (ROOT, "FOR TABLE low", "app, second", "ALTER PUBLICATION app DROP TABLE p", ""),
    ],
)
def test_one_subscription_takes_a_root_and_its_partition(lab, first, second, subscribed, on_publisher, on_subscriber):
    pair = with_two_publications(lab, first, second, subscribed)
    pair.pub.sql(on_publisher)
    pair.sub.sql(on_subscriber.format(pair.subscription))
    pair.pub.sql("INSERT INTO p VALUES (2, 2)")
    pair.catch_up()
    pair.pub.sql("INSERT INTO p VALUES (3, 3)")
    pair.catch_up()
    assert pair.sub.column("SELECT id FROM low ORDER BY id") == [1, 2, 3]


def test_new_publication_would_copy_a_partition_again(lab):
    pair = with_two_publications(lab, "FOR TABLE low", ROOT, "app")
    add = ADD_PUBLICATION.format(pair.subscription)
    assert "a second time" in str(pair.sub.fails(add))
    worker = pair.worker_pid()
    pair.sub.sql(f"{add} WITH (copy_data = false)")
    pair.sub.wait_for("SELECT count(*) FROM pg_stat_subscription WHERE pid <> %s", worker)
    pair.pub.sql("SELECT ddlrepl.resync('p'); INSERT INTO p VALUES (2, 2)")
    pair.converge("p")
