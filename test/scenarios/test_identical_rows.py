"""In a table without a key, a change reaches the very row that the publisher changed, and not one that is equal."""

import pytest

pytestmark = pytest.mark.versions

TYPES = """CREATE DOMAIN amount AS numeric; CREATE TYPE priced AS (price numeric);
           CREATE FUNCTION same(numeric[], numeric[]) RETURNS bool IMMUTABLE LANGUAGE plpgsql
             AS 'BEGIN RETURN $1 = $2; END'"""

EQUAL_VALUES = [
    ("numeric", "1.0", "1.00"),
    ("amount", "1.0", "1.00"),
    ("amount[]", "{1.0}", "{1.00}"),
    ("priced", "(1.0)", "(1.00)"),
    ("numrange", "[1.0,2)", "[1.00,2)"),
    ("interval", "1 day", "24:00:00"),
    ("float8", "0", "-0"),
    ("jsonb", "[1.0]", "[1.00]"),
    ("bpchar", "a", "a "),
]
READINGS = "CREATE TABLE t (c numeric, n int); INSERT INTO t VALUES (1.0, 0), (1.00, 0), (1.000, 0)"


def restart_worker(pair):
    """Without preloading, the new worker does not have the library."""
    pair.catch_up()
    pair.disable()
    pair.enable()


def test_values_of_each_kind_are_told_apart(pair):
    pair.pub.sql(TYPES)
    for number, (kind, first, second) in enumerate(EQUAL_VALUES):
        is_second = f"format('%s', c) = '{second}'"
        pair.pub.sql(
            f"""CREATE TABLE t{number} (c {kind}, n int);
                INSERT INTO t{number} VALUES ('{first}', 0), ('{second}', 0), ('{first}', 1), ('{second}', 1);
                UPDATE t{number} SET n = 2 WHERE n = 0 AND {is_second};
                DELETE FROM t{number} WHERE n = 1 AND {is_second}"""
        )
    pair.converge()


def test_equality_keeps_its_meaning_in_expressions(pair):
    pair.pub.sql(
        f"""{TYPES}; CREATE TABLE t (c numeric, CHECK (same(ARRAY[c], '{{1.0}}')),
                                     is_one bool GENERATED ALWAYS AS (ARRAY[c] = '{{1.0}}') STORED);
            INSERT INTO t VALUES (1.00)"""
    )
    pair.converge()


@pytest.mark.parametrize("change", ["UPDATE t SET n = 1", "DELETE FROM t"])
def test_first_change_of_a_worker_with_or_without_preload(pair, change):
    pair.pub.sql(f"SET ROLE alice; {READINGS}; ALTER TABLE t DISABLE TRIGGER ALL")
    restart_worker(pair)
    pair.pub.sql(f"{change} WHERE scale(c) > 1")
    pair.converge()


def test_partitions_that_are_older_than_the_subscription_with_or_without_preload(lab):
    tables = "CREATE TABLE t (c numeric, n int) PARTITION BY LIST (n); CREATE TABLE rest PARTITION OF t DEFAULT"
    pair = lab.pair(tables, "FOR ALL TABLES WITH (publish_via_partition_root)")
    pair.pub.sql("INSERT INTO t VALUES (1.0, 0), (1.00, 0)")
    restart_worker(pair)
    pair.pub.sql("DELETE FROM t WHERE scale(c) = 2")
    pair.catch_up()
    assert pair.sub.column("SELECT c::text FROM t") == ["1.0"]


@pytest.mark.parametrize("mode", ["on", pytest.param("parallel", marks=pytest.mark.since(16))])
def test_streamed_change_is_right_or_asks_for_preload(lab, mode):
    publisher = lab.node(logical_decoding_work_mem="64kB", shared_preload_libraries="ddlrepl")
    pair = lab.pair(pub=lab.database(publisher), options=f"streaming = {mode}")
    pair.pub.sql(f"{READINGS}; CREATE TABLE bulk (n int)")
    restart_worker(pair)
    pair.pub.sql("BEGIN; INSERT INTO bulk SELECT generate_series(1, 5000); DELETE FROM t WHERE scale(c) = 2; COMMIT")
    if not lab.preload:
        assert "shared_preload_libraries" in pair.blocked("cannot tell equal rows").hint
        pair.alter("SET (streaming = off)")
    pair.converge(patient=True)


def test_triggers_that_stand_in_for_preloading_go_with_the_subscription_and_the_extension(lab):
    triggers = "SELECT count(*) FROM pg_trigger WHERE tgrelid = 't'::regclass"
    loaders = f"{triggers} AND tgfoid = 'ddlrepl.load_library'::regproc"
    pair = lab.pair("CREATE TABLE t (c numeric)")
    assert pair.sub.value(loaders) == (0 if lab.preload else 1)
    pair.sub.sql("DROP EXTENSION ddlrepl")
    assert pair.sub.value(triggers) == 0
    pair.sub.sql("CREATE EXTENSION ddlrepl")
    assert pair.sub.value(loaders) == (0 if lab.preload else 1)
    pair.sub.sql(f"DROP SUBSCRIPTION {pair.subscription}")
    assert pair.sub.value(triggers) == 0
