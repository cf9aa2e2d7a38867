"""Rows of a partition without a key that are older than one of their columns. PostgreSQL 14 misreads those."""

import pytest

pytestmark = pytest.mark.versions

BY_ROOT = "FOR ALL TABLES WITH (publish_via_partition_root)"
# The second partition has its columns in another order, so its rows are converted on their way.
SCHEMA = """CREATE TABLE p (id int, v int) PARTITION BY RANGE (id);
            CREATE TABLE low PARTITION OF p FOR VALUES FROM (0) TO (10);
            CREATE TABLE high (v int, id int); ALTER TABLE p ATTACH PARTITION high FOR VALUES FROM (10) TO (20);"""
FULL = "".join(f"ALTER TABLE {table} REPLICA IDENTITY FULL;" for table in ("p", "low", "high"))
ROWS = "INSERT INTO p SELECT id, 0 FROM unnest('{1, 2, 3, 11, 12, 13}'::int[]) id;"
NEW_COLUMNS = "ALTER TABLE p ADD w int DEFAULT 3, ADD nothing int, ADD label text DEFAULT 'old';"
# The row that is inserted is what an old one would be mistaken for.
CHANGES = """INSERT INTO p VALUES (1, 0, NULL, NULL, NULL); UPDATE p SET v = 7 WHERE id % 10 = 1 AND w = 3;
             DELETE FROM p WHERE id % 10 = 2; UPDATE p SET id = 5 WHERE id = 13;"""


def skip_unless_sender_can_lack_the_library(lab):
    if lab.publisher.major >= 15 or lab.preload:
        pytest.skip("needs a publisher on PostgreSQL 14 without preloading")


def test_columns_are_added_with_or_without_preload(lab):
    pair = lab.pair(SCHEMA, BY_ROOT)
    pair.pub.sql(ROWS + NEW_COLUMNS + CHANGES)
    pair.converge()


def test_columns_were_added_before_publishing(lab):
    pair = lab.link()
    pair.pub.sql(SCHEMA + ROWS + NEW_COLUMNS)
    pair.sub.sql(SCHEMA + NEW_COLUMNS)
    pair.publish(BY_ROOT)
    pair.subscribe()
    pair.catch_up()
    pair.pub.sql(CHANGES)
    pair.converge()


def test_attached_table_has_values_of_its_own(lab):
    pair = lab.pair(SCHEMA + NEW_COLUMNS, BY_ROOT)
    pair.pub.sql(
        """CREATE TABLE t (id int, v int); INSERT INTO t VALUES (21, 0), (22, 0);
           ALTER TABLE t ADD w int DEFAULT 4, ADD nothing int DEFAULT 5, ADD label text;
           ALTER TABLE p ATTACH PARTITION t DEFAULT; UPDATE p SET v = 1 WHERE id = 21; DELETE FROM p WHERE id = 22"""
    )
    pair.converge()


@pytest.mark.once
def test_streamed_transaction(lab):
    pair = lab.link()
    pair.both(SCHEMA)
    pair.pub.sql(f"ALTER DATABASE {pair.pub.name} SET logical_decoding_work_mem = '64kB'")
    pair.publish(BY_ROOT)
    pair.subscribe("streaming = on")
    pair.pub.sql(f"INSERT INTO p SELECT n % 20, n FROM generate_series(1, 2000) n; {NEW_COLUMNS}")
    pair.pub.sql("UPDATE p SET v = -v")
    pair.converge()
    pair.pub.wait_for("SELECT stream_txns FROM pg_stat_replication_slots WHERE slot_name = %s", pair.subscription)


def test_follower(managed):
    managed.start(before=SCHEMA + ROWS, scope=BY_ROOT)
    managed.pub.sql(NEW_COLUMNS + CHANGES)
    managed.converge()


def test_sender_is_older_than_publishing_without_preload(lab):
    skip_unless_sender_can_lack_the_library(lab)
    pair = lab.link()
    pair.both(f"CREATE EXTENSION ddlrepl; {SCHEMA} {FULL}")
    pair.pub.sql(f"{ROWS} CREATE PUBLICATION app {BY_ROOT}")
    pair.subscribe()
    pair.catch_up()
    pair.both(NEW_COLUMNS)
    pair.pub.sql(f"SELECT ddlrepl.publish('app'); {CHANGES}")
    pair.converge()


def test_role_keeps_its_sender_from_loading_the_library_without_preload(lab):
    skip_unless_sender_can_lack_the_library(lab)
    pair = lab.link()
    pair.both(SCHEMA)
    pair.publish(BY_ROOT)
    setting = f"ALTER ROLE postgres IN DATABASE {pair.pub.name} SET session_preload_libraries"
    pair.pub.sql(f"{setting} = plpgsql")
    pair.subscribe()
    pair.pub.sql(f"{ROWS} CREATE TABLE t (id int)")
    pair.converge()
    pair.pub.sql(NEW_COLUMNS + CHANGES)
    assert "session_preload_libraries" in pair.blocked("would lose changes to the older rows of partition").hint
    refusal = pair.sub.fails(f"ALTER SUBSCRIPTION {pair.subscription} REFRESH PUBLICATION")
    assert "would lose changes" in str(refusal)
    pair.pub.sql(f"{setting} = ddlrepl")
    pair.converge(patient=True)
