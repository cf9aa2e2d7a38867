"""Rows that enter a row filter, because an UPDATE moves them or because the filter changes."""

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


SOME_ROWS = "INSERT INTO t SELECT generate_series(1, 9)"
IDS = "SELECT id FROM t ORDER BY id"


@pytest.mark.parametrize(
    "change, first", [("SET TABLE t WHERE (id > 2)", 3), ("SET TABLE t", 1), ("ADD TABLES IN SCHEMA public", 1)]
)
def test_wider_filter_sends_the_older_rows(lab, change, first):
    pair = lab.pair(TABLE, FILTERED)
    pair.pub.sql(f"{SOME_ROWS}; ALTER PUBLICATION app {change}")
    pair.catch_up()
    assert pair.sub.column(IDS) == list(range(first, 10))


def test_wider_filter_of_a_root(lab):
    schema = f"{TABLE} PARTITION BY RANGE (id); CREATE TABLE rest PARTITION OF t DEFAULT"
    pair = lab.pair(schema, f"{FILTERED} WITH (publish_via_partition_root)")
    pair.pub.sql(f"{SOME_ROWS}; ALTER PUBLICATION app SET TABLE t WHERE (id > 2)")
    pair.catch_up()
    assert pair.sub.column(IDS) == list(range(3, 10))


def test_wider_filter_with_a_follower(managed):
    managed.start(before=f"{TABLE}; {SOME_ROWS}", scope=FILTERED)
    managed.pub.sql("ALTER PUBLICATION app SET TABLE t WHERE (id > 2)")
    managed.catch_up()
    assert managed.sub.column(IDS) == list(range(3, 10))


def test_narrower_filter_removes_rows(lab):
    pair = lab.pair(TABLE, FILTERED)
    pair.pub.sql(f"{SOME_ROWS}; ALTER PUBLICATION app SET TABLE t WHERE (id > 7)")
    pair.catch_up()
    assert pair.sub.column(IDS) == [8, 9]


@pytest.mark.parametrize(
    "scope, change", [(FILTERED, "SET TABLE t WHERE (id > 2)"), ("FOR TABLE t (id)", "SET TABLE t (id, body)")]
)
def test_subscribers_own_row_goes_only_once_that_is_approved(lab, scope, change):
    pair = lab.pair(TABLE, scope)
    pair.sub.sql("INSERT INTO t VALUES (-1)")
    pair.pub.sql(f"{SOME_ROWS}; ALTER PUBLICATION app {change}")
    pair.sub.sql(f"SELECT ddlrepl.approve({pair.blocked('own rows').event_id})")
    pair.catch_up(patient=True)
    assert pair.sub.column(IDS)[0] > 0


def test_same_filter_in_other_words_sends_nothing(lab):
    pair = lab.pair(TABLE, FILTERED)
    assert "sending" not in pair.pub.notices(
        f"{SOME_ROWS}; ALTER PUBLICATION app SET TABLE t (id, body) WHERE ( ID>5 )"
    )


def with_second_publication(lab, scope):
    pair = lab.pair(f"{TABLE}; CREATE TABLE other (id int PRIMARY KEY)", FILTERED)
    pair.pub.sql(f"CREATE PUBLICATION second {scope}; SELECT ddlrepl.publish('second'); {SOME_ROWS}")
    pair.catch_up()
    return pair


def add_second_publication(pair, options=""):
    """It takes effect with the next worker."""
    worker = pair.worker_pid()
    pair.alter(f"ADD PUBLICATION second {options}")
    pair.sub.wait_for("SELECT count(*) FROM pg_stat_subscription WHERE pid <> %s", worker)


def test_second_publication_gains_and_loses_the_table(lab):
    pair = with_second_publication(lab, "FOR TABLE other")
    add_second_publication(pair)
    for change, ids in [("ADD TABLE t WHERE (id = 1)", [1, 6, 7, 8, 9]), ("DROP TABLE t", [6, 7, 8, 9])]:
        pair.pub.sql(f"ALTER PUBLICATION second {change}")
        pair.sub.sql(f"SELECT ddlrepl.approve({pair.blocked('other row filters').event_id})")
        pair.pub.sql("SELECT ddlrepl.resync('t')")
        pair.catch_up(patient=True)
        assert pair.sub.column(IDS) == ids


def test_subscription_gains_a_publication_with_another_filter(lab):
    pair = with_second_publication(lab, "FOR TABLE t WHERE (id = 1)")
    refusal = pair.sub.fails(f"ALTER SUBSCRIPTION {pair.subscription} ADD PUBLICATION second")
    assert "copy_data = false" in refusal.hint
    add_second_publication(pair, "WITH (copy_data = false)")
    pair.pub.sql("SELECT ddlrepl.resync('t')")
    pair.catch_up()
    assert pair.sub.column(IDS) == [1, 6, 7, 8, 9]
