"""Tables without a primary key, where REPLICA IDENTITY FULL cannot work or may find the wrong row."""

import pytest

from harness.cases import scripts

TABLE = "CREATE TABLE t (a int NOT NULL, b int NOT NULL, j json); INSERT INTO t VALUES (1, 1, '1'), (2, 2, '2');"
CHANGE = "UPDATE t SET j = '[]'; DELETE FROM t WHERE a = 1;"
IDENTITY = """SELECT relreplident::text || coalesce((SELECT ' ' || indexrelid::regclass FROM pg_index
                                               WHERE indrelid = c.oid AND indisreplident), '')
              FROM pg_class c WHERE relname = 't'"""


def identity(pair):
    pair.converge("t")
    assert pair.sub.value(IDENTITY) == pair.pub.value(IDENTITY)
    return pair.pub.value(IDENTITY)


@pytest.mark.versions
@scripts(
    """
== constraint
ALTER TABLE t ADD CONSTRAINT k UNIQUE (a);
== index built concurrently
CREATE UNIQUE INDEX CONCURRENTLY k ON t (a);
== NOT NULL comes last
ALTER TABLE t ALTER a DROP NOT NULL; CREATE UNIQUE INDEX k ON t (a); ALTER TABLE t ALTER a SET NOT NULL;
== column without equality comes last
ALTER TABLE t DROP j; CREATE UNIQUE INDEX k ON t (a); ALTER TABLE t ADD j json;
== indexes that cannot serve
CREATE UNIQUE INDEX ON t (a) WHERE b > 0; CREATE UNIQUE INDEX ON t ((a + 1)); ALTER TABLE t ADD UNIQUE (a) DEFERRABLE;
CREATE UNIQUE INDEX k ON t (b, a);
== first index is dropped
CREATE UNIQUE INDEX first ON t (b); CREATE UNIQUE INDEX k ON t (a); DROP INDEX CONCURRENTLY first;
== index that the user chose is dropped
CREATE UNIQUE INDEX k ON t (a); CREATE UNIQUE INDEX mine ON t (b); ALTER TABLE t REPLICA IDENTITY USING INDEX mine;
DROP INDEX mine;
== first index loses NOT NULL
CREATE UNIQUE INDEX first ON t (b); CREATE UNIQUE INDEX k ON t (a); ALTER TABLE t ALTER b DROP NOT NULL;
== first index loses its NOT NULL constraint (since 18)
CREATE UNIQUE INDEX first ON t (b); CREATE UNIQUE INDEX k ON t (a); ALTER TABLE t DROP CONSTRAINT t_b_not_null;
== type changes
CREATE UNIQUE INDEX k ON t (a); ALTER TABLE t ALTER a TYPE bigint;
"""
)
def test_unique_index_stands_in_for_the_key(pair, script):
    pair.pub.sql(TABLE + script + CHANGE)
    assert identity(pair) == "i k"


@pytest.mark.parametrize(
    "statement, expected",
    [
        ("ALTER TABLE t ADD PRIMARY KEY (b)", "d"),
        ("ALTER TABLE t ALTER a DROP NOT NULL", "d"),
        ("ALTER TABLE t DROP j", "f"),
        ("ALTER TABLE t REPLICA IDENTITY USING INDEX k, DROP j; DROP INDEX k", "f"),
    ],
)
def test_index_is_given_up(pair, statement, expected):
    pair.pub.sql(f"{TABLE} CREATE UNIQUE INDEX k ON t (a); {statement}")
    assert identity(pair) == expected


def test_index_that_the_user_chose_still_blocks_drop_not_null(pair):
    pair.pub.sql(TABLE + "CREATE UNIQUE INDEX k ON t (a); ALTER TABLE t REPLICA IDENTITY USING INDEX k")
    assert "replica identity" in pair.pub.fails("ALTER TABLE t ALTER a DROP NOT NULL").message


@pytest.mark.parametrize("options", ["", "WITH (publish_via_partition_root)"])
def test_partitions_use_the_index_of_their_parent(lab, options):
    pair = lab.pair(scope=f"FOR ALL TABLES {options}")
    pair.pub.sql(
        """CREATE TABLE t (a int NOT NULL UNIQUE, j json) PARTITION BY LIST (a); CREATE TABLE p PARTITION OF t DEFAULT;
           INSERT INTO t VALUES (1), (2);"""
        + CHANGE
        + "ALTER TABLE t ALTER a DROP NOT NULL"
    )
    pair.converge()


@pytest.mark.since(15)
def test_index_must_cover_the_row_filter(lab):
    before = "CREATE TABLE t (a int NOT NULL UNIQUE, b int NOT NULL, j json, UNIQUE (a, b))"
    pair = lab.pair(before, "FOR TABLE t WHERE (b > 0)")
    pair.pub.sql("INSERT INTO t VALUES (1, 1), (2, 2);" + CHANGE)
    pair.catch_up()
    assert pair.pub.value(IDENTITY) == "i t_a_b_key"
    assert pair.sub.query("SELECT a, j::text FROM t") == [(2, "[]")]


@pytest.mark.since(15)
def test_new_column_list_replaces_full_by_an_index(lab):
    pair = lab.pair("CREATE TABLE t (a int NOT NULL UNIQUE, b int, j text)", "FOR TABLE t")
    pair.pub.sql("INSERT INTO t VALUES (1), (2); ALTER PUBLICATION app SET TABLE t (a, j);" + CHANGE)
    assert identity(pair) == "i t_a_key"
