"""Materialized views get the publisher's rows, where that shows no subscriber what its publication hides."""

import pytest

from command import clone, skip_unless_clonable
from harness.cases import scripts

FILLED = "CREATE TABLE t (id int PRIMARY KEY, v int); INSERT INTO t SELECT g, g FROM generate_series(1, 50) g;"
VIEW = "CREATE MATERIALIZED VIEW m AS SELECT id, random() FROM t;"
DIGEST = """SET DateStyle = ISO; SET TimeZone = UTC; SET client_encoding = UTF8;
            SELECT count(*), md5(string_agg(m::text, '' ORDER BY m::text COLLATE "C")) FROM m"""


def has_same_view(pair):
    pair.catch_up()
    return pair.sub.sql(DIGEST) == pair.pub.sql(DIGEST)


@pytest.mark.versions
@scripts(
    f"""
== created
{VIEW}
== refreshed
{VIEW} DELETE FROM t WHERE id > 9; REFRESH MATERIALIZED VIEW m;
== refreshed concurrently
{VIEW} CREATE UNIQUE INDEX ON m (id); REFRESH MATERIALIZED VIEW CONCURRENTLY m;
== filled later
CREATE MATERIALIZED VIEW m AS SELECT random() WITH NO DATA; REFRESH MATERIALIZED VIEW m;
== empty
TRUNCATE t; {VIEW}
== under EXPLAIN
EXPLAIN ANALYZE {VIEW}
== values of many kinds
SET DateStyle = German; SET IntervalStyle = sql_standard; SET extra_float_digits = -9;
CREATE MATERIALIZED VIEW m AS SELECT t, random(), clock_timestamp(),
  E'a\\tb\\n\\\\N' AS s, NULL::int AS nothing, '' AS e,
  interval '-1 day -2 hours', '\\x00ff'::bytea, ARRAY[NULL, 'NULL'] FROM t;
== rows longer than an event
CREATE MATERIALIZED VIEW m AS SELECT random(), repeat('é', 900000) FROM t WHERE id < 4;
== by an ordinary role, and rolled back once
GRANT SELECT ON t TO alice; SET ROLE alice;
BEGIN; {VIEW} SAVEPOINT s; REFRESH MATERIALIZED VIEW m; ROLLBACK TO s; COMMIT;
"""
)
def test_view_has_the_publishers_rows(pair, script):
    pair.pub.sql(FILLED + script)
    assert has_same_view(pair)
    pair.converge()
    for database in (pair.pub, pair.sub):
        assert database.value("SELECT count(*) FROM ddlrepl.ddl_events WHERE context ->> 'kind' = 'view_rows'") == 0


def test_indexes_find_the_rows(pair):
    pair.pub.sql(FILLED + VIEW + "CREATE INDEX ON m (id); REFRESH MATERIALIZED VIEW m")
    pair.catch_up()
    assert pair.sub.sql("SET enable_seqscan = off; SELECT count(*) FROM m WHERE id < 4") == "3"


def test_refresh_does_not_see_a_row_that_commits_before_it(pair):
    pair.pub.sql(FILLED + "CREATE MATERIALIZED VIEW m AS TABLE t")
    session = pair.pub.connect()
    session.execute("BEGIN; REFRESH MATERIALIZED VIEW m")
    pair.pub.sql("INSERT INTO t VALUES (51)")
    session.execute("COMMIT")
    assert has_same_view(pair)


def test_subscriber_that_fills_the_view_itself_stops_if_it_gets_other_rows(pair):
    pair.pub.sql(FILLED + "SET ddlrepl.send_view_rows = off; CREATE MATERIALIZED VIEW same AS TABLE t;" + VIEW)
    pair.sub.query("SELECT ddlrepl.approve(%s)", pair.blocked('"public.m" would have other rows').event_id)
    pair.catch_up(patient=True)
    assert not has_same_view(pair)
    assert pair.sub.query("SELECT (SELECT count(*) FROM same), count(*) FROM m") == [(50, 50)]


@pytest.mark.versions
@pytest.mark.parametrize(
    "source, is_sent",
    [
        ("s.t", True),
        ("s.over_t", True),
        ("s.t WHERE s.peek('s.over_t') > 0", True),
        ("hidden", False),
        ("s.t WHERE id IN (SELECT id FROM hidden)", False),
        ("s.over_hidden", False),
        ("s.t WHERE s.peek('s.over_hidden') >= 0", False),
        ("s.t WHERE s.peek('pg_authid') > 0", False),
        ("s.t WHERE s.peek('pg_ls_dir(''.'')') > 0", False),
        ("s.t WHERE query_to_xml('TABLE public.hidden', true, true, '') IS NOT NULL", False),
    ],
)
@pytest.mark.once
def test_rows_are_sent_only_if_they_come_from_published_tables(lab, source, is_sent):
    pair = lab.pair("CREATE SCHEMA s; CREATE TABLE hidden AS SELECT 1 AS id", "", "schemas => '{s}'")
    pair.pub.sql(
        f"""CREATE TABLE s.t AS SELECT 1 AS id; CREATE VIEW s.over_t AS TABLE s.t;
            CREATE VIEW s.over_hidden AS TABLE hidden;
            CREATE FUNCTION s.peek(text, OUT n int) LANGUAGE plpgsql
              AS 'BEGIN EXECUTE ''SELECT count(*) FROM '' || $1 INTO n; END';
            CREATE MATERIALIZED VIEW s.m AS SELECT 1 AS id, random() FROM {source}"""
    )
    if not is_sent:
        pair.blocked("would have other rows")
        return
    pair.pub.sql("CREATE UNIQUE INDEX ON s.m (id); REFRESH MATERIALIZED VIEW CONCURRENTLY s.m")
    pair.catch_up()
    assert pair.sub.query("TABLE s.m") == pair.pub.query("TABLE s.m")


@pytest.mark.since(15)
def test_rows_behind_a_row_filter_are_not_sent(lab):
    pair = lab.pair("CREATE SCHEMA s; CREATE TABLE t (id int PRIMARY KEY)", "FOR TABLE t WHERE (id > 1)", "'{s}'")
    pair.pub.sql("INSERT INTO t VALUES (1), (2); CREATE MATERIALIZED VIEW s.m AS TABLE t")
    pair.catch_up()
    assert pair.sub.column("TABLE s.m") == [2]


def test_rows_pass_through_a_cascade(lab, pair):
    onward = lab.pair(pub=pair.sub, sub=lab.database(lab.publisher))
    pair.pub.sql(FILLED + VIEW)
    assert has_same_view(pair) and has_same_view(onward)


def test_rows_of_a_skipped_statement_are_dropped(pair):
    pair.sub.sql("CREATE MATERIALIZED VIEW m AS SELECT 'own' AS whose")
    pair.pub.sql(FILLED + VIEW)
    pair.sub.query("SELECT ddlrepl.skip(%s)", pair.blocked('"m" already exists').event_id)
    pair.catch_up(patient=True)
    assert pair.sub.column("TABLE m") == ["own"]


@pytest.mark.versions
def test_clone_of_a_partial_scope_fills_no_view_with_other_rows(lab):
    skip_unless_clonable(lab)
    pair = lab.link()
    pair.pub.sql(
        f"""{FILLED} {VIEW} CREATE SCHEMA hidden; CREATE TABLE hidden.t AS TABLE t;
            CREATE FUNCTION one() RETURNS int LANGUAGE plpgsql AS 'BEGIN RETURN 1; END';
            CREATE MATERIALIZED VIEW alike AS SELECT one(); CREATE MATERIALIZED VIEW secret AS TABLE hidden.t;
            CREATE MATERIALIZED VIEW databases AS SELECT oid FROM pg_database"""
    )
    pair.publish("", "schemas => '{public}'")
    warnings = clone(pair).stderr
    assert has_same_view(pair) and pair.sub.column("TABLE alike") == [1]
    unpopulated = pair.sub.column("SELECT matviewname FROM pg_matviews WHERE NOT ispopulated ORDER BY 1")
    assert unpopulated == ["databases", "secret"] and "public.secret is not populated" in warnings
