"""A table without a key that has a column which the publisher does not send."""

import pytest

pytestmark = pytest.mark.versions

TABLE = "CREATE TABLE t (id int, v int)"
OWN = "ALTER TABLE t ADD seen text NOT NULL DEFAULT 'here'"
CHANGES = "INSERT INTO t VALUES (1, 0), (2, 0), (3, 0); UPDATE t SET v = 5 WHERE id = 1; DELETE FROM t WHERE id = 2"
EVENT = "CREATE TABLE other (id int PRIMARY KEY);"
ROWS = "SELECT id, v, seen FROM t ORDER BY id"


@pytest.mark.parametrize(
    "schema, scope",
    [
        (TABLE, ""),
        (f"{TABLE}; CREATE INDEX ON t (id)", ""),
        (f"{TABLE}; CREATE INDEX ON t USING hash (id)", ""),
        (
            f"""{TABLE} PARTITION BY LIST (v); CREATE TABLE zero PARTITION OF t FOR VALUES IN (0);
                CREATE TABLE rest (v int, id int); ALTER TABLE t ATTACH PARTITION rest DEFAULT""",
            "WITH (publish_via_partition_root)",
        ),
    ],
)
def test_changes_find_their_rows_and_keep_the_own_values(lab, schema, scope):
    pair = lab.pair(schema, f"FOR ALL TABLES {scope}")
    pair.sub.sql(OWN)
    pair.pub.sql(f"{EVENT} {CHANGES}; UPDATE t SET v = v + 1 WHERE id = 1")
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
