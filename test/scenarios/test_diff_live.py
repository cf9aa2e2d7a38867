"""ddlrepl diff --live tells real differences from changes that are on their way."""

import json
import os
import pty
import re

import pytest

from background import repeating
from command import diff, differences, finish, start

pytestmark = pytest.mark.once

SCHEMA = """
CREATE TABLE t (id int PRIMARY KEY, v int); INSERT INTO t SELECT n, 0 FROM generate_series(1, 25000) n;
CREATE TABLE keyless (a int, b text); INSERT INTO keyless SELECT n / 2, 'x' FROM generate_series(1, 12000) n;
"""

WRITES = """
UPDATE t SET v = v + 1 WHERE id IN (1, (SELECT (random() * 20000)::int));
INSERT INTO keyless VALUES (-1, random()); INSERT INTO t VALUES (-1, 0); COMMIT; DELETE FROM t WHERE id = -1
"""

MIGRATION = """
ALTER TABLE t ADD w int DEFAULT 1; CREATE TABLE brief AS SELECT random(); COMMIT; ALTER TABLE t DROP w; DROP TABLE brief
"""


def differing_rows(pair, *arguments):
    report = json.loads(diff(pair, "--data", "--live", "--json", *arguments, status=1).stdout)
    return {
        (table["identity"], row["property"], row["publisher"], row["subscriber"])
        for table in report["differences"]
        for row in table["changes"]
    }


@pytest.mark.versions
def test_only_real_differences_show_under_writes(pair):
    pair.pub.sql(SCHEMA)
    with repeating(pair.pub, WRITES, 0.003):
        with repeating(pair.pub, MIGRATION, 0.3):
            assert diff(pair, "--data", "--live", "--jobs=2").stdout == "no differences\n"
        pair.sub.sql(
            """UPDATE t SET v = -1 WHERE id = 22222; DELETE FROM t WHERE id = 1; INSERT INTO t VALUES (30000);
               INSERT INTO keyless VALUES (7, 'x')"""
        )
        assert differing_rows(pair) == {
            ("public.t", "row (id)=(22222)", "present", "present, with other values"),
            ("public.t", "row (id)=(1)", "present", ""),  # The publisher updates it all the time.
            ("public.t", "row (id)=(30000)", "", "present"),
            ("public.keyless", "row (7,x)", "present 2 times", "present 3 times"),
        }


@pytest.mark.extension("citext")
def test_keys_of_any_type_and_order(lab):
    pair = lab.pair(before="CREATE EXTENSION citext")
    pair.pub.sql(
        """CREATE TABLE names (k citext PRIMARY KEY, v int);
           CREATE TABLE mixed (a int, k citext, v int, PRIMARY KEY (a, k));
           CREATE TABLE "Pairs" ("A" text, b date, v int, PRIMARY KEY ("A", b));
           INSERT INTO names SELECT CASE n % 2 WHEN 0 THEN 'a''' ELSE 'B' END || n, n
             FROM generate_series(1, 11000) n;
           INSERT INTO mixed SELECT v, k, v FROM names LIMIT 9;
           INSERT INTO "Pairs" SELECT k, '2000-01-01', v FROM names"""
    )
    pair.catch_up()
    pair.sub.sql('ALTER TABLE "Pairs" ALTER "A" TYPE text COLLATE "und-x-icu"')
    pair.sub.sql("".join(f"UPDATE {table} SET v = 0 WHERE v = 2;" for table in ("names", "mixed", '"Pairs"')))
    assert {found[:2] for found in differing_rows(pair) if found[1] != "collation"} == {
        ("public.names", "row (k)=(a'2)"),
        ("public.mixed", "row (a, k)=(2,a'2)"),
        ('public."Pairs"', "row (A, b)=(a'2,2000-01-01)"),
    }


def test_it_names_the_first_rows_and_shows_its_progress(pair):
    pair.pub.sql(SCHEMA)
    pair.catch_up()
    pair.sub.sql("UPDATE t SET v = 1")
    screen, terminal = pty.openpty()
    report = finish(start(pair, "diff", "--data", "--live", stderr=terminal), 1).stdout
    assert b"comparing rows: 2 of 2 tables" in os.read(screen, 65536)
    os.close(screen)
    os.close(terminal)
    assert [line for line in report.splitlines() if "row (" in line] == [f"  row (id)=({n})" for n in range(1, 11)]


@pytest.mark.parametrize("table", ["hot (n int, rest text)", "hot (n int PRIMARY KEY, rest text)"])
def test_a_lost_row_whose_identity_keeps_changing_is_found(pair, table):
    pair.pub.sql(f"CREATE TABLE {table}; INSERT INTO hot VALUES (0, 'busy'), (-1, 'idle')")
    with repeating(pair.pub, "UPDATE hot SET n = n + 1 WHERE rest = 'busy'"):
        assert diff(pair, "--data", "--live").stderr == ""
        pair.sub.sql("LOCK hot \\; DELETE FROM hot WHERE rest = 'busy'")
        [(name, _, there, here)] = differing_rows(pair)
    assert (name, there, here) == ("public.hot", "present", "")


def test_the_rows_of_materialized_views_are_compared(pair):
    pair.pub.sql(
        """CREATE TABLE t AS SELECT 1 AS n; CREATE MATERIALIZED VIEW m AS SELECT n, random() FROM t;
           CREATE MATERIALIZED VIEW empty AS TABLE t WITH NO DATA"""
    )
    with repeating(pair.pub, "REFRESH MATERIALIZED VIEW m", 0.1):
        diff(pair, "--data", "--live")
    diff(pair, "--data")
    pair.sub.sql("REFRESH MATERIALIZED VIEW m")
    assert differences(pair, "--data") == [("rows", "materialized view", "public.m", "row count")]
    assert {row[0] for row in differing_rows(pair)} == {"public.m"}
    diff(pair, "--data", "--ignore=m")


@pytest.mark.parametrize("jobs", [2, 4])
def test_idle_jobs_help_with_a_large_table(pair, jobs):
    """A row differs in each of the last ranges, which the jobs take in turns."""
    pair.pub.sql("CREATE TABLE t (id int PRIMARY KEY, v int); INSERT INTO t SELECT generate_series(1, 100000)")
    pair.catch_up()
    changed = [50000, 50001, 70000, 70001, 90000, 100000]
    pair.sub.sql(f"UPDATE t SET v = 1 WHERE id = ANY (ARRAY{changed}); INSERT INTO t VALUES (100001)")
    pair.sub.sql(f"ALTER DATABASE {pair.sub.name} SET log_statement = 'all'")
    rows = [f"row (id)=({key})" for key in [*changed, 100001]]
    since = pair.sub.node.log_position()
    assert differences(pair, "--data", "--live", f"--jobs={jobs}") == [("rows", "table", "public.t", *rows)]
    assert len(set(re.findall(r"\[(\d+) .*SELECT count\(\*\), sum", pair.sub.node.log(since)))) == jobs
