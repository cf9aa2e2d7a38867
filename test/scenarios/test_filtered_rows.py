"""A row that an UPDATE moves into a row filter arrives with the large values that the UPDATE has left alone."""

import pytest

pytestmark = pytest.mark.since(15)

LARGE = "(SELECT string_agg(md5(n::text), '') FROM generate_series(1, 500) n)"
ENTER = f"INSERT INTO t (id, body) VALUES (1, {LARGE}); UPDATE t SET id = 7;"
TABLE = "CREATE TABLE t (id int PRIMARY KEY, body text)"
FILTERED = "FOR TABLE t WHERE (id > 5)"
TRIGGERS = "SELECT count(*) FROM pg_trigger WHERE tgfoid = 'ddlrepl.keep_large_values'::regproc"


def assert_arrives_whole(pair):
    pair.catch_up()
    assert pair.sub.query("SELECT id, length(body) FROM t") == [(7, 16000)]
    assert pair.pub.status("app").error is None


@pytest.mark.parametrize("before", ["", "ALTER TABLE t DISABLE TRIGGER ALL; SET session_replication_role = replica;"])
def test_row_enters_the_filter(lab, before):
    pair = lab.pair(TABLE, FILTERED)
    pair.pub.sql(before + ENTER)
    assert_arrives_whole(pair)


@pytest.mark.parametrize(
    "schema, scope, change",
    [
        (TABLE, "FOR TABLE t", "ALTER PUBLICATION app SET TABLE t WHERE (id > 5)"),
        ("CREATE TABLE t (id int PRIMARY KEY)", FILTERED, "ALTER TABLE t ADD body text"),
        (
            f"{TABLE} PARTITION BY RANGE (id)",
            f"{FILTERED} WITH (publish_via_partition_root)",
            "CREATE TABLE rest PARTITION OF t DEFAULT",
        ),
    ],
)
def test_table_comes_to_need_it_in_the_same_transaction(lab, schema, scope, change):
    pair = lab.pair(schema, scope)
    pair.pub.sql(f"BEGIN; {change}; {ENTER} COMMIT")
    assert_arrives_whole(pair)


def test_middle_of_a_cascade_has_the_filter(lab):
    first = lab.pair(TABLE)
    last = lab.database(lab.publisher)
    last.sql(TABLE)
    second = lab.pair(scope=FILTERED, pub=first.sub, sub=last)
    first.pub.sql(ENTER)
    first.catch_up()
    assert_arrives_whole(second)


def test_other_updates_leave_large_values_in_place(lab):
    database = lab.pair("CREATE TABLE t (id int PRIMARY KEY, body text, n int)", FILTERED).pub
    database.sql(ENTER)
    store = database.value("SELECT reltoastrelid::regclass::text FROM pg_class WHERE relname = 't'")
    before = database.column(f"SELECT DISTINCT chunk_id FROM {store}")
    database.sql("UPDATE t SET n = 1, id = id")
    assert database.column(f"SELECT DISTINCT chunk_id FROM {store}") == before


@pytest.mark.parametrize(
    "statement",
    ["ALTER PUBLICATION app SET TABLE t", "ALTER PUBLICATION app DROP TABLE t", "SELECT ddlrepl.unpublish('app')"],
)
def test_trigger_goes_with_the_filter(lab, statement):
    database = lab.pair(TABLE, FILTERED).pub
    assert database.value(TRIGGERS) == 1
    database.sql(statement)
    assert database.value(TRIGGERS) == 0


def test_status_tells_of_a_missing_trigger(lab):
    database = lab.pair(TABLE, FILTERED).pub
    database.sql("DELETE FROM pg_trigger WHERE tgfoid = 'ddlrepl.keep_large_values'::regproc")
    assert "might lose large values" in database.status("app").error
    database.sql("SELECT ddlrepl.publish('app')")
    assert database.status("app").error is None
