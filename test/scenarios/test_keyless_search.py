"""Tables without a key, whose rows a worker by itself would miss because of a column or an index."""

import pytest

from command import skip_unless_clonable, start

pytestmark = pytest.mark.versions

TABLE = "CREATE TABLE t (id int, v int)"
OWN = "ALTER TABLE t ADD seen text NOT NULL DEFAULT 'here'"
CHANGES = "INSERT INTO t VALUES (1, 0), (2, 0), (3, 0); UPDATE t SET v = 5 WHERE id = 1; DELETE FROM t WHERE id = 2"
EVENT = "CREATE TABLE other (id int PRIMARY KEY);"
ROWS = "SELECT id, v, seen FROM t ORDER BY id"


@pytest.mark.parametrize("own_index", ["", "CREATE INDEX ON t (v, seen)"])
@pytest.mark.parametrize(
    "schema, scope",
    [
        (TABLE, ""),
        (f"{TABLE}; CREATE INDEX ON t (id)", ""),
        (
            f"""{TABLE} PARTITION BY LIST (v); CREATE TABLE zero PARTITION OF t FOR VALUES IN (0);
                CREATE TABLE rest (v int, id int); ALTER TABLE t ATTACH PARTITION rest DEFAULT""",
            "WITH (publish_via_partition_root)",
        ),
    ],
)
def test_changes_find_their_rows_and_keep_the_own_values(lab, schema, scope, own_index):
    pair = lab.pair(schema, f"FOR ALL TABLES {scope}")
    pair.sub.sql(f"{OWN}; {own_index}")
    pair.pub.sql(f"{EVENT} TRUNCATE t; {CHANGES}; UPDATE t SET v = v + 1 WHERE id = 1")
    pair.catch_up()
    assert pair.sub.query(ROWS) == [(1, 6, "here"), (3, 0, "here")]


def test_column_that_a_rule_has_kept(lab):
    pair = lab.pair("CREATE TABLE t (id int, v int, seen text DEFAULT 'old')")
    pair.sub.sql("SELECT ddlrepl.add_rule('skip', command_tag => 'ALTER TABLE')")
    pair.pub.sql(CHANGES.replace("UPDATE", "ALTER TABLE t DROP seen; UPDATE"))
    pair.catch_up()
    assert pair.sub.query(ROWS) == [(1, 5, "old"), (3, 0, "old")]


def test_exclusion_constraint_still_sees_the_own_column(lab):
    pair = lab.pair(TABLE)
    pair.sub.sql(f"{OWN}, ADD EXCLUDE (seen WITH =)")
    pair.pub.sql(f"{EVENT} INSERT INTO t VALUES (1, 0), (2, 0)")
    pair.blocked("exclusion constraint")


def test_new_worker_with_or_without_preload(lab):
    pair = lab.pair(TABLE)
    pair.sub.sql(OWN)
    pair.pub.sql(CHANGES)
    if lab.preload:
        pair.catch_up()
        assert pair.sub.query(ROWS) == [(1, 5, "here"), (3, 0, "here")]
        return
    assert "shared_preload_libraries" in pair.in_state("gap", "may miss updates and deletes").hint
    pair.sub.sql("ALTER TABLE t DROP seen")
    pair.in_state("streaming")


HASHED = "CREATE TABLE t (id int, c int); CREATE INDEX ON t USING hash (c);"
NULLS = "INSERT INTO t SELECT n, nullif(n % 3, 0) FROM generate_series(1, 700) n;"


@pytest.mark.parametrize(
    "statements",
    [
        HASHED + NULLS,
        HASHED.replace("; ", f"; {NULLS}"),
        f"{HASHED} INSERT INTO t VALUES (1, 1); UPDATE t SET c = NULL;",
    ],
)
def test_null_beside_a_hash_index_with_or_without_preload(lab, statements):
    pair = lab.pair()
    pair.pub.sql(f"{statements} UPDATE t SET id = -id WHERE id % 50 < 2; DELETE FROM t WHERE id < -300 OR id > 690")
    if lab.preload or pair.sub.node.major < 17:
        pair.converge()
    else:
        pair.blocked("cannot find every row")


def test_hash_index_without_nulls_needs_no_preload(pair):
    pair.pub.sql(f"{HASHED} INSERT INTO t VALUES (NULL, 1), (2, 2); DELETE FROM t WHERE c = 1")
    pair.converge()


def test_index_with_a_generated_column_with_or_without_preload(lab):
    pair = lab.pair()
    pair.pub.sql(f"{TABLE}; ALTER TABLE t REPLICA IDENTITY FULL")
    pair.catch_up()
    pair.sub.sql("ALTER TABLE t ADD twice int GENERATED ALWAYS AS (v * 2) STORED; CREATE INDEX ON t (id, twice)")
    pair.pub.sql(f"{EVENT} {CHANGES}")
    if lab.preload or pair.sub.node.major < 16:
        pair.catch_up()
        assert pair.sub.query("TABLE t ORDER BY id") == [(1, 5, 10), (3, 0, 0)]
    else:
        pair.blocked("cannot find every row")


def test_index_whose_build_has_failed_with_or_without_preload(lab):
    pair = lab.pair(TABLE)
    pair.pub.sql("INSERT INTO t VALUES (7, 7), (7, 7)")
    pair.catch_up()
    pair.sub.fails("CREATE UNIQUE INDEX CONCURRENTLY ON t (id)")
    if not lab.preload and pair.sub.node.major >= 16:
        pair.in_state("gap", "an index that is not valid")
    pair.pub.sql(f"{EVENT} {CHANGES}; DELETE FROM t WHERE id = 7")
    pair.catch_up()
    assert pair.sub.query("TABLE t ORDER BY id") == [(1, 5), (3, 0)]


@pytest.mark.parametrize(
    "schema, first_major",
    [
        (HASHED, 17),
        ("CREATE TABLE t (id int, g int GENERATED ALWAYS AS (id) STORED); CREATE INDEX t_c_idx ON t (id, g)", 16),
        (f"{HASHED} ALTER TABLE t ADD PRIMARY KEY (id)", 99),
    ],
)
def test_check_foresees_the_stop_with_or_without_preload(lab, schema, first_major):
    skip_unless_clonable(lab)
    pair = lab.link()
    pair.pub.sql(schema)
    pair.publish()
    report, _ = start(pair, "check", "--publication", "app").communicate()
    assert ("t_c_idx would hide rows" in report) == (lab.subscriber.major >= first_major and not lab.preload)
