"""What only the subscriber has outlasts rows that are sent again, or stops replay until the DBA lets it go."""

import pytest

pytestmark = pytest.mark.once

FILLED = "CREATE TABLE t (id int PRIMARY KEY, v int); INSERT INTO t SELECT g, g FROM generate_series(1, 9) g;"
PARTED = """CREATE TABLE t (id int PRIMARY KEY, v int) PARTITION BY RANGE (id);
            CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (10); INSERT INTO t VALUES (1, 1), (7, 7);"""
LUCK = "ALTER TABLE t ADD luck float8 DEFAULT random();"
RESYNC = "SELECT ddlrepl.resync('t');"
ROOTS = pytest.mark.parametrize("via_root", ["false", "true"])


def by_root(lab, via_root):
    return lab.pair(scope=f"FOR ALL TABLES WITH (publish_via_partition_root = {via_root})")


def approve(pair, reason):
    pair.sub.query("SELECT ddlrepl.approve(%s)", pair.blocked(reason).event_id)


@pytest.mark.versions
@pytest.mark.parametrize(
    "before, deleted, statement",
    [
        ("", "false", LUCK),
        ("", "id = 1", LUCK),
        ("", "id < 5", LUCK),
        ("ALTER TABLE t DROP CONSTRAINT t_pkey", "id = 1", LUCK),
        ("", "id = 1", "ALTER TABLE t ALTER id TYPE uuid USING gen_random_uuid()"),
        ("ALTER TABLE t SET UNLOGGED", "false", "ALTER TABLE t SET LOGGED"),
        ("ALTER TABLE t SET UNLOGGED", "false", "ALTER TABLE t ALTER v TYPE bigint; ALTER TABLE t SET LOGGED"),
        ("", "false", "ALTER TABLE t SET UNLOGGED; ALTER TABLE t SET LOGGED"),
    ],
)
def test_own_row_stops_replay_until_it_is_let_go(pair, before, deleted, statement):
    pair.pub.sql(FILLED + before)
    pair.catch_up()
    pair.sub.sql(f"DELETE FROM t WHERE {deleted}; INSERT INTO t VALUES (-1, 42)")
    pair.pub.sql(statement)
    status = pair.blocked("own rows")
    assert "public.t" in status.error and pair.sub.value("SELECT count(*) FROM t WHERE v = 42") == 1
    approve(pair, "own rows")
    pair.converge(patient=True)


def test_replay_goes_on_when_the_own_row_has_been_moved_away(pair):
    pair.pub.sql(FILLED)
    pair.catch_up()
    pair.sub.sql("INSERT INTO t VALUES (-1, 42)")
    pair.pub.sql(LUCK)
    pair.sub.query("SELECT ddlrepl.skip(%s)", pair.blocked("own rows").event_id)
    with pytest.raises(AssertionError, match="own rows"):
        pair.catch_up()
    pair.sub.sql("DELETE FROM t WHERE id = -1")
    pair.converge(patient=True)


def test_rows_that_the_subscriber_lacks_or_has_changed_are_no_obstacle(pair):
    pair.pub.sql(FILLED)
    pair.catch_up()
    pair.sub.sql("DELETE FROM t WHERE id < 3; UPDATE t SET v = 0")
    pair.pub.sql(LUCK)
    pair.converge()


@pytest.mark.versions
@ROOTS
@pytest.mark.parametrize("statement", [LUCK, RESYNC, "ALTER TABLE t ADD at date DEFAULT now(), ALTER v TYPE bigint"])
def test_own_partition_keeps_its_rows(lab, via_root, statement):
    pair = by_root(lab, via_root)
    pair.pub.sql(PARTED)
    pair.catch_up()
    pair.sub.sql("CREATE TABLE mine PARTITION OF t FOR VALUES FROM (-9) TO (0); INSERT INTO t VALUES (-1, 42)")
    pair.pub.sql(statement)
    pair.catch_up()
    assert pair.sub.query("SELECT v, mine IS NOT NULL FROM mine") == [(42, True)]
    pair.sub.sql("DROP TABLE mine")
    pair.converge()


def test_rows_are_replaced_in_partitions_of_other_names(lab):
    pair = by_root(lab, "true")
    pair.pub.sql(PARTED)
    pair.catch_up()
    pair.sub.sql("ALTER TABLE low RENAME TO other")
    pair.pub.sql(RESYNC)
    pair.catch_up()
    assert pair.sub.column("SELECT id FROM other ORDER BY id") == [1, 7]
    pair.pub.sql("TRUNCATE low")
    pair.blocked('partition "public.low"')


def test_own_partition_beside_one_of_another_name_is_not_emptied_unasked(lab):
    pair = by_root(lab, "true")
    pair.pub.sql(PARTED)
    pair.catch_up()
    pair.sub.sql("ALTER TABLE low RENAME TO other; CREATE TABLE mine PARTITION OF t FOR VALUES FROM (-9) TO (0)")
    pair.sub.sql("INSERT INTO t VALUES (-1, 42)")
    pair.pub.sql(RESYNC)
    pair.blocked('own rows from table "public.mine"')


def test_publishers_rows_in_an_own_partition_are_not_doubled(lab):
    pair = by_root(lab, "true")
    pair.pub.sql(PARTED.replace("PRIMARY KEY", ""))
    pair.catch_up()
    pair.sub.sql(
        """ALTER TABLE t DETACH PARTITION low; DELETE FROM low WHERE id = 7;
           ALTER TABLE t ATTACH PARTITION low FOR VALUES FROM (0) TO (5);
           CREATE TABLE mine PARTITION OF t DEFAULT; INSERT INTO t VALUES (7, 7)"""
    )
    pair.pub.sql(RESYNC)
    pair.blocked('"public.mine"')
    pair.sub.sql("TRUNCATE mine")
    pair.catch_up(patient=True)
    assert pair.sub.column("SELECT id FROM t ORDER BY id") == [1, 7]


@ROOTS
def test_stale_rows_of_an_unlogged_partition_are_no_obstacle(lab, via_root):
    pair = by_root(lab, via_root)
    pair.pub.sql(PARTED + "ALTER TABLE low SET UNLOGGED; DELETE FROM t WHERE id = 7;" + LUCK)
    pair.catch_up()
    pair.alter("REFRESH PUBLICATION")
    pair.pub.sql("ALTER TABLE t ADD CHECK (v < 5); ALTER TABLE low SET LOGGED")
    pair.converge()


@pytest.mark.parametrize(
    "statement",
    [
        "ALTER TABLE t ALTER id TYPE bigint",
        "ALTER TABLE t ALTER id TYPE bigint, ADD luck float8 DEFAULT random()",
        "ALTER TABLE u ADD FOREIGN KEY (id) REFERENCES t",
        """CREATE FUNCTION small(int) RETURNS int IMMUTABLE LANGUAGE plpgsql
           AS 'BEGIN IF $1 > 5 THEN RAISE ''large''; END IF; RETURN $1; END'; CREATE INDEX ON u (small(id))""",
    ],
)
def test_stale_rows_that_reference_a_table_are_no_obstacle(pair, statement):
    pair.pub.sql(
        f"""{FILLED} CREATE TABLE u (id int REFERENCES t); INSERT INTO u VALUES (9); ALTER TABLE u SET UNLOGGED;
            UPDATE u SET id = 1; DELETE FROM t WHERE id = 9; {statement}; ALTER TABLE u SET LOGGED"""
    )
    pair.converge()


@pytest.mark.parametrize(
    "leave, come_back",
    [
        ("ALTER TABLE t DETACH PARTITION low", "ALTER TABLE t ATTACH PARTITION low DEFAULT"),
        ("ALTER PUBLICATION app DROP TABLE t", "ALTER PUBLICATION app ADD TABLE t"),
    ],
)
@ROOTS
def test_table_that_comes_back_loses_only_stale_rows(lab, via_root, leave, come_back):
    pair = lab.pair(PARTED.split("INSERT")[0], f"FOR TABLE t WITH (publish_via_partition_root = {via_root})")
    pair.pub.sql(f"INSERT INTO t VALUES (1, 1), (2, 2); {leave}; DELETE FROM low WHERE id = 2; {come_back}")
    pair.converge("t", "low", patient=True)
    pair.sub.sql("INSERT INTO t VALUES (3, 42)")
    pair.pub.sql(f"{leave}; {come_back}")
    approve(pair, "own rows")
    pair.converge("t", "low", patient=True)
