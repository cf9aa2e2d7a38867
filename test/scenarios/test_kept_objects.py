"""What a rule has kept on the subscriber is its own, and is never taken for something new of the same name."""

import pytest

pytestmark = pytest.mark.once

KEYED = "CREATE TABLE t (id int PRIMARY KEY, v int);"
PARTED = """CREATE TABLE p (id int PRIMARY KEY, v int) PARTITION BY LIST (id);
            CREATE TABLE one PARTITION OF p FOR VALUES IN (1); CREATE TABLE two PARTITION OF p FOR VALUES IN (2);"""


def add_rule(pair, tag):
    return pair.sub.value("SELECT ddlrepl.add_rule('skip', %s)", tag)


@pytest.mark.parametrize("via_root", ["false", "true"])
def test_kept_partition_stays_through_later_statements(lab, via_root):
    pair = lab.pair(PARTED, f"FOR ALL TABLES WITH (publish_via_partition_root = {via_root})")
    add_rule(pair, "DROP TABLE")
    pair.pub.sql(
        """INSERT INTO p VALUES (1, 1), (2, 2); DROP TABLE one; ALTER TABLE p ADD note text; CREATE INDEX ON p (v);
           ALTER TABLE p ADD luck float8 DEFAULT random(); ALTER TABLE p RENAME v TO w; ALTER TABLE p DROP note;
           ALTER TABLE p ALTER w TYPE bigint, ADD CHECK (w > 0), ALTER w SET NOT NULL"""
    )
    pair.catch_up()
    assert pair.sub.sql("SELECT w FROM one; DROP TABLE one") == "1"
    pair.converge()


@pytest.mark.parametrize(
    "name, again",
    [
        ("t", KEYED.replace("TABLE", "TABLE IF NOT EXISTS")),
        ("one", "CREATE TABLE IF NOT EXISTS one PARTITION OF p FOR VALUES IN (1)"),
    ],
)
def test_kept_table_is_not_taken_for_a_new_one(lab, name, again):
    pair = lab.pair(KEYED + PARTED)
    add_rule(pair, "DROP TABLE")
    pair.pub.sql(f"INSERT INTO {name} VALUES (1, 1); DROP TABLE {name}; {again}; INSERT INTO {name} VALUES (1, 2)")
    pair.blocked("already has rows")
    pair.sub.sql(f"TRUNCATE {name}")
    pair.converge(patient=True)


def test_kept_table_is_not_emptied_for_one_that_moves_in(lab):
    pair = lab.pair("CREATE SCHEMA s", "", "schemas => '{s}'")
    add_rule(pair, "DROP TABLE")
    pair.pub.sql(
        "CREATE TABLE s.t AS SELECT 1 AS n; DROP TABLE s.t; CREATE TABLE t (n int); ALTER TABLE t SET SCHEMA s"
    )
    pair.blocked("already has rows")


@pytest.mark.parametrize("again", ["t ADD IF NOT EXISTS v int", "t ADD IF NOT EXISTS v int DEFAULT 5", "top ADD v int"])
def test_kept_column_is_not_taken_for_a_new_one(lab, again):
    pair = lab.pair(f"CREATE TABLE top (); {KEYED} ALTER TABLE t INHERIT top")
    rule = add_rule(pair, "ALTER TABLE")
    pair.pub.sql("INSERT INTO t VALUES (1, 1); ALTER TABLE t DROP v")
    pair.catch_up()
    pair.sub.query("SELECT ddlrepl.drop_rule(%s)", rule)
    pair.pub.sql(f"ALTER TABLE {again}")
    pair.blocked('column "v"')
    pair.sub.sql("ALTER TABLE t DROP v")
    pair.converge(patient=True)


@pytest.mark.parametrize("column", ["w text", "w text DEFAULT 'a'", "w text DEFAULT upper('a')"])
def test_column_that_was_added_ahead_of_the_publisher_is_taken(lab, column):
    pair = lab.pair(KEYED)
    pair.pub.sql("INSERT INTO t VALUES (1, 1)")
    pair.catch_up()
    pair.sub.sql(f"ALTER TABLE t ADD {column}")
    pair.pub.sql(f"ALTER TABLE t ADD IF NOT EXISTS {column}")
    pair.converge()


@pytest.mark.parametrize(
    "statement",
    [
        "ALTER INDEX t RENAME TO other",
        "ALTER VIEW t RENAME v TO w",
        "ALTER TABLE u ALTER n TYPE numeric(9, 4)",
        "ALTER TABLE g ALTER twice DROP EXPRESSION",
        "ALTER TYPE e RENAME VALUE 'a' TO 'b'",
        "ALTER TYPE c DROP ATTRIBUTE a, ADD ATTRIBUTE b int",
        "ALTER DOMAIN d RENAME TO other",
    ],
)
def test_rule_cannot_skip_what_later_rows_depend_on(lab, statement):
    pair = lab.pair(
        f"""{KEYED} CREATE UNLOGGED TABLE u (n numeric(9, 2)); CREATE TYPE e AS ENUM ('a'); CREATE TYPE c AS (a int);
            CREATE DOMAIN d AS int; CREATE TABLE g (n int PRIMARY KEY, twice int GENERATED ALWAYS AS (n * 2) STORED)"""
    )
    add_rule(pair, None)
    pair.pub.sql(f"ALTER TYPE e ADD VALUE 'z'; ALTER INDEX t_pkey RENAME TO key; {statement}")
    assert pair.blocked("lost or misread").ddl_text == statement


PARTITIONED = """CREATE TABLE p (id int PRIMARY KEY, v int) PARTITION BY RANGE (id);
                 CREATE TABLE low (LIKE p INCLUDING ALL);"""
ATTACH = "ALTER TABLE p ATTACH PARTITION low DEFAULT"


def test_attach_that_finds_an_index_only_on_the_subscriber_stops(lab):
    pair = lab.pair(PARTITIONED + "CREATE INDEX ON p (v)")
    pair.sub.sql("CREATE INDEX own ON low (v)")
    pair.pub.sql(ATTACH)
    pair.blocked("did not create index public.low_v_idx")
    pair.sub.sql("DROP INDEX own")
    pair.converge(patient=True)


def test_attach_below_a_skipped_index_goes_on(lab):
    pair = lab.pair(PARTITIONED)
    pair.sub.sql("SELECT ddlrepl.add_rule('skip', command_tag => 'CREATE INDEX')")
    pair.pub.sql(f"CREATE INDEX ON p (v); {ATTACH}")
    pair.catch_up()
    assert pair.sub.value("SELECT relispartition FROM pg_class WHERE relname = 'low'")
