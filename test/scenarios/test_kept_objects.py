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


ODD = 's."a ""b"".c"'
TAKEN_ALONG = [
    ("DROP TABLE", f"CREATE TABLE s.x (n int); CREATE TABLE {ODD} () INHERITS (s.x)", "DROP TABLE s.x CASCADE"),
    ("DROP TYPE", f"CREATE TYPE s.x AS (n int); CREATE TABLE {ODD} OF s.x", "DROP TYPE s.x CASCADE"),
    ("DROP OWNED", f"CREATE TABLE {ODD} (n int); ALTER TABLE {ODD} OWNER TO bob", "DROP OWNED BY bob"),
]


@pytest.mark.parametrize("tag, create, drop", TAKEN_ALONG, ids=[case[0] for case in TAKEN_ALONG])
def test_table_that_a_skipped_drop_would_have_taken_along_is_let_go(lab, tag, create, drop):
    pair = lab.pair("CREATE SCHEMA s")
    add_rule(pair, tag)
    pair.pub.sql(f"{create}; INSERT INTO {ODD} VALUES (1); {drop}")
    pair.catch_up()
    assert pair.sub.column(f"TABLE {ODD}") == [1]
    assert pair.sub.value("SELECT count(*) FROM pg_subscription_rel WHERE srrelid = %s::regclass", ODD) == 0


def test_kept_child_is_not_emptied_for_one_that_moves_in(lab):
    pair = lab.pair("CREATE SCHEMA s", "", "schemas => '{s}'")
    add_rule(pair, "DROP TABLE")
    pair.pub.sql(
        """CREATE TABLE s.parent (n int); CREATE TABLE s.t () INHERITS (s.parent); INSERT INTO s.t VALUES (1);
           DROP TABLE s.parent CASCADE; CREATE TABLE t (n int); ALTER TABLE t SET SCHEMA s"""
    )
    pair.blocked("already has rows")


def test_follower_lets_go_of_a_kept_child(managed):
    managed.start(before="CREATE TABLE parent (n int); CREATE TABLE child () INHERITS (parent)")
    managed.sub.sql("CREATE VIEW own AS TABLE child")
    managed.pub.sql("DROP TABLE parent CASCADE")
    managed.sub.sql(f"SELECT ddlrepl.skip({managed.blocked('own').event_id})")
    managed.catch_up(patient=True)
    assert managed.sub.has("child")
    assert managed.sub.query("SELECT * FROM ddlrepl.followed_tables") == []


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
