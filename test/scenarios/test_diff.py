"""ddlrepl diff finds what differs, and nothing else."""

import json
from pathlib import Path

import pytest

from command import diff, differences, finish, start

pytestmark = pytest.mark.once

EVERY_KIND = Path(__file__).with_name("every_kind.sql").read_text()

# Each change on the subscriber, and the one difference that it makes.
CHANGES = {
    "DROP TABLE log": ("missing", "table", "public.log"),
    "CREATE TABLE more (a int PRIMARY KEY)": ("extra", "table", "public.more"),
    "ALTER TABLE bare OWNER TO bob": ("changed", "table", "public.bare", "owner", "privileges"),
    "ALTER TABLE dog SET (fillfactor = 50)": ("changed", "table", "public.dog", "options"),
    "REVOKE INSERT ON customer FROM bob": ("changed", "table", "public.customer", "privileges"),
    "ALTER TABLE customer ALTER note SET DEFAULT 'x'": ("changed", "column", "public.customer.note", "default"),
    "ALTER TABLE customer ALTER mood SET NOT NULL": ("changed", "column", "public.customer.mood", "not null"),
    "COMMENT ON COLUMN customer.name IS NULL": ("changed", "column", "public.customer.name", "comment"),
    "ALTER TYPE spot ADD ATTRIBUTE z int": ("extra", "column", "public.spot.z"),
    "ALTER TABLE customer DROP CONSTRAINT customer_name_key": (
        "missing",
        "table constraint",
        "customer_name_key on public.customer",
    ),
    "DROP INDEX customer_new": ("missing", "index", "public.customer_new"),
    "ALTER TABLE customer DISABLE TRIGGER touch": ("changed", "trigger", "touch on public.customer", "enabled"),
    "ALTER POLICY own ON customer USING (true)": ("changed", "policy", "own on public.customer", "using"),
    "ALTER SEQUENCE tickets INCREMENT 2": ("changed", "sequence", "public.tickets", "increment"),
    "ALTER TYPE mood ADD VALUE 'glad'": ("changed", "type", "public.mood", "labels"),
    "ALTER FUNCTION twice STRICT": ("changed", "function", "public.twice(integer)", "strict"),
    "CREATE OR REPLACE PROCEDURE rest() LANGUAGE sql AS 'SELECT 2'": (
        "changed",
        "procedure",
        "public.rest()",
        "source",
    ),
    'CREATE OR REPLACE VIEW keywords AS SELECT 3 AS "json", 2 AS "system_user"': (
        "changed",
        "view",
        "public.keywords",
        "query",
    ),
    'GRANT USAGE ON SCHEMA "Shop" TO bob': ("changed", "schema", '"Shop"', "privileges"),
    "DROP CAST (mood AS int)": ("missing", "cast", "(public.mood AS integer)"),
    "ALTER SERVER far OPTIONS (SET a 'c')": ("changed", "server", "far", "options"),
    "DROP STATISTICS customer_stats": ("missing", "statistics object", "public.customer_stats"),
}


@pytest.mark.versions
def test_equal_databases(pair):
    pair.pub.sql(EVERY_KIND)
    pair.pub.connect().execute("CREATE TEMP TABLE scratch (a int PRIMARY KEY); CREATE TYPE pg_temp.t AS ENUM ()")
    done = diff(pair, "--data")
    assert (done.stdout, done.stderr) == ("no differences\n", "")
    assert json.loads(diff(pair, "--json").stdout) == {"equal": True, "differences": []}


@pytest.mark.versions
def test_each_kind_of_change_is_found(pair):
    pair.pub.sql(EVERY_KIND + "UPDATE customer SET mood = 'sad'")
    pair.catch_up()
    pair.sub.sql(";".join(CHANGES))
    found = {difference for difference in differences(pair) if "_not_null" not in difference[2]}  # 18 lists these too
    assert found == set(CHANGES.values())


def test_the_column_order_of_a_child_is_compared(lab):
    pair = lab.link()
    pair.pub.sql("CREATE TABLE a (x int); CREATE TABLE b (y int) INHERITS (a); ALTER TABLE a ADD z int")
    pair.sub.sql("CREATE TABLE a (x int, z int); CREATE TABLE b (y int) INHERITS (a)")
    assert differences(pair) == [("changed", "table", "public.b", "column order")]


def test_the_report_is_readable(pair):
    pair.pub.sql("CREATE TABLE t (id int PRIMARY KEY, a int, b text); INSERT INTO t VALUES (1)")
    pair.catch_up()
    pair.sub.sql("ALTER TABLE t DROP a, ADD a bigint; INSERT INTO t VALUES (2)")
    assert diff(pair, "--data", status=1).stdout.splitlines() == [
        "table public.t: differs",
        "  column order",
        "    publisher:  id, a, b",
        "    subscriber: id, b, a",
        "column public.t.a: differs",
        "  type",
        "    publisher:  integer",
        "    subscriber: bigint",
        "table public.t: rows differ",
        "  row count",
        "    publisher:  1",
        "    subscriber: 2",
        "3 differences",
    ]


@pytest.mark.parametrize("change", ["UPDATE t SET b = '' WHERE b IS NULL", "UPDATE t SET a = 2 WHERE a = 1"])
def test_rows_are_compared_only_on_request(pair, change):
    pair.pub.sql("CREATE TABLE t (a int, b text); INSERT INTO t VALUES (1, 'x'), (1, 'x'), (3, NULL)")
    pair.catch_up()
    pair.sub.sql(change)
    diff(pair)
    assert differences(pair, "--data") == [("rows", "table", "public.t", "row count")]


def test_settings_and_encodings_make_no_difference(lab):
    pair = lab.pair(sub=lab.database(lab.subscriber, "ENCODING LATIN1 TEMPLATE template0"))
    settings = ["TimeZone = 'Asia/Tokyo'", "DateStyle = German", "bytea_output = escape", "extra_float_digits = -5"]
    pair.pub.sql("CREATE TABLE \"é\" AS SELECT 'é' AS e, now(), current_date, '\\x00'::bytea AS b, pi()")
    pair.sub.sql("".join(f"ALTER DATABASE {pair.sub.name} SET {setting};" for setting in settings))
    assert diff(pair, "--data").stdout == "no differences\n"


@pytest.mark.since(15)
def test_only_what_is_published_is_compared(lab):
    pair = lab.pair(
        before="CREATE SCHEMA s; CREATE TABLE t (id int PRIMARY KEY, secret text)",
        scope="FOR TABLE t (id) WHERE (id > 1)",
        arguments="schemas => '{s}'",
    )
    pair.pub.sql("CREATE TABLE private (a int); INSERT INTO t VALUES (1, 'a'), (2, 'b'); CREATE VIEW s.v AS SELECT 1")
    pair.sub.sql("CREATE TABLE local (a int)")
    diff(pair, "--data")
    pair.sub.sql("DROP VIEW s.v; CREATE INDEX i ON t (secret); INSERT INTO t VALUES (1)")
    assert differences(pair, "--data", "--publication", "app") == [
        ("extra", "index", "public.i"),
        ("missing", "view", "s.v"),
        ("rows", "table", "public.t", "row count"),
    ]


def test_ignored_objects_are_left_out(pair):
    pair.pub.sql("CREATE TABLE t (id int PRIMARY KEY, seen int); CREATE TABLE log (a int); INSERT INTO t VALUES (1)")
    pair.catch_up()
    pair.sub.sql(
        """CREATE SCHEMA "Reports"; CREATE VIEW "Reports".v AS TABLE t; CREATE INDEX local_i ON t (seen);
           UPDATE t SET seen = 1; ALTER TABLE log ADD b int UNIQUE; INSERT INTO log VALUES (1)"""
    )
    patterns = ["--ignore=reports.*", "--ignore=index local_*", "--ignore=public.log", "--ignore=t.seen"]
    diff(pair, "--data", *patterns)
    diff(pair, "--data", "--live", *patterns)
    assert differences(pair, "--data", "--jobs=2", *patterns[:-1]) == [("rows", "table", "public.t", "row count")]


@pytest.mark.versions
def test_what_replication_does_not_carry_is_compared_on_request(pair):
    pair.pub.sql(
        f"""CREATE SEQUENCE s; SELECT nextval('s'), lo_from_bytea(1, 'a'), lo_from_bytea(2, 'b'), lo_create(3);
            CREATE UNLOGGED TABLE cache (a int); INSERT INTO cache VALUES (1);
            CREATE FOREIGN DATA WRAPPER w; CREATE SERVER far FOREIGN DATA WRAPPER w;
            CREATE USER MAPPING FOR bob SERVER far OPTIONS (password 'hush');
            ALTER DATABASE {pair.pub.name} SET work_mem = '9MB'"""
    )
    diff(pair, "--data")
    pair.sub.sql("SELECT lo_from_bytea(1, 'a'), lo_from_bytea(2, 'B'); CREATE USER MAPPING FOR bob SERVER far")
    assert differences(pair, "--unreplicated") == [
        ("changed", "large object", "2", "digest"),
        ("missing", "large object", "3"),
        ("changed", "user mapping", "bob on server far", "digest"),
        ("changed", "sequence position", "public.s", "last value"),
        ("missing", "setting", "work_mem"),
        ("rows", "table", "public.cache", "row count"),
    ]
    assert "hush" not in diff(pair, "--unreplicated", status=1).stdout


def test_it_waits_for_the_subscriber(lab):
    pair = lab.pair(before="CREATE TABLE t (id int PRIMARY KEY)")
    report = pair.sub.connect()
    report.execute("BEGIN; LOCK t IN SHARE MODE")
    pair.pub.sql("SET synchronous_commit = off; INSERT INTO t VALUES (1); CREATE TABLE u ()")
    assert "has not caught up after 1 second" in diff(pair, "--timeout=1", status=2).stderr
    assert differences(pair, "--no-wait") == [("missing", "table", "public.u")]
    waiting = start(pair, "diff", "--data")
    pair.sub.wait_for(
        "SELECT true FROM pg_stat_activity WHERE application_name = 'ddlrepl' AND query ~ 'latest_end_lsn|status'"
    )
    report.execute("COMMIT")
    assert finish(waiting).stdout == "no differences\n"


def test_a_stopped_subscription_is_trouble(pair):
    pair.sub.sql("CREATE TABLE t ()")
    pair.pub.sql("CREATE TABLE t ()")
    pair.blocked("already exists")
    error = diff(pair, status=2).stderr
    assert "is blocked at event" in error and 'relation "t" already exists' in error
    pair.disable()
    assert "is disabled" in diff(pair, status=2).stderr


def test_without_a_subscription_whole_databases_are_compared(lab):
    pair = lab.link()
    pair.pub.sql("CREATE TABLE t AS SELECT 1 AS a")
    pair.sub.sql("CREATE TABLE t AS SELECT 2 AS a")
    assert "nothing to wait for" in diff(pair).stderr
    assert differences(pair, "--data") == [("rows", "table", "public.t", "row count")]


def test_mistakes_are_trouble(lab):
    pair = lab.link()
    assert 'publication "nope" does not exist' in diff(pair, "--publication=nope", status=2).stderr
    assert "subscriber: " in diff(pair, "--to", f"{pair.sub.dsn} dbname=nope", status=2).stderr
    assert "diff has no option --reverse" in diff(pair, "--reverse", status=2).stderr
