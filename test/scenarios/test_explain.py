"""ddlrepl.explain says what would become of statements, and does nothing."""

import psycopg2
import pytest

pytestmark = pytest.mark.once

LUCK = "ALTER TABLE s.t ADD luck float8 DEFAULT random()"


@pytest.fixture
def database(lab):
    pair = lab.link()
    pair.pub.sql(
        """CREATE SCHEMA s; CREATE TABLE s.t (id int PRIMARY KEY, v text); INSERT INTO s.t VALUES (1, 'a');
           CREATE TABLE s.r AS SELECT id FROM s.t; ALTER TABLE s.r ADD FOREIGN KEY (id) REFERENCES s.t;
           CREATE UNLOGGED TABLE s.u AS SELECT 1 AS id; CREATE TABLE outside AS SELECT 1 AS id;
           CREATE TABLE s.p (id int) PARTITION BY LIST (id); GRANT USAGE ON SCHEMA s TO alice"""
    )
    pair.publish("", "schemas => '{s}'")
    return pair.pub


def test_outcomes(database):
    expected = {
        "ALTER TABLE s.t ADD w timestamptz DEFAULT now()": ("sent", []),
        LUCK: ("sent", ["s.t"]),
        "ALTER TABLE s.t ADD n serial": ("sent", ["s.t"]),
        "ALTER TABLE s.t ALTER v TYPE text USING upper(v)": ("sent", ["s.t"]),
        "ALTER TABLE s.t ALTER id TYPE bigint": ("sent", []),
        "ALTER TABLE s.t ALTER id TYPE bigint USING random()": ("sent", ["s.t", "s.r"]),
        "ALTER TABLE s.u SET LOGGED": ("sent", ["s.u"]),
        "ALTER TABLE outside SET SCHEMA s": ("sent", ["public.outside"]),
        "ALTER TABLE s.p ATTACH PARTITION outside DEFAULT": ("sent", ["public.outside"]),
        "ALTER TABLE outside ADD luck float8 DEFAULT random()": ("local", []),
        "create index on s.t (v)": ("sent", []),
        "CREATE TABLE s.new ()": ("sent", []),
        "SELECT 1 INTO s.copy": ("sent", []),
        "DROP TABLE s.r": ("sent", []),
        "CREATE TEMP TABLE draft ()": ("local", []),
        "CREATE ROLE carol": ("local", []),
        "CREATE DATABASE other": ("local", []),
        "ALTER TABLE s.new ADD n int": ("unknown", []),
        "DO 'BEGIN END'": ("unknown", []),
        "DELETE FROM s.t": ("not DDL", []),
    }
    rows = database.records("SELECT * FROM ddlrepl.explain(%s)", ";\r\n".join(expected))
    assert {row.statement: (row.outcome, row.resent_tables) for row in rows} == expected
    for row in rows:
        assert row.publications == (["app"] if row.outcome == "sent" else [])
        assert row.resent_bytes == (None if row.outcome == "unknown" else 8192 * len(row.resent_tables))


@pytest.mark.parametrize(
    "setup, cause",
    [
        ("SET ddlrepl.max_resend_size = 1", "max_resend_size"),
        ("ALTER PUBLICATION app SET (publish = 'insert')", "delete"),
    ],
)
def test_refusal_is_foretold(database, setup, cause):
    said = database.sql(f"{setup}; SELECT outcome, reason FROM ddlrepl.explain('{LUCK}')")
    assert said.startswith("refused") and cause in said
    database.fails(f"{setup}; {LUCK}")


def test_it_neither_writes_nor_scans_nor_waits_for_a_writer(database):
    database.connect().execute("BEGIN; INSERT INTO s.t VALUES (2)")
    said = database.sql(
        f"""BEGIN READ ONLY; SELECT outcome FROM ddlrepl.explain('{LUCK}');
            SELECT DISTINCT mode FROM pg_locks WHERE pid = pg_backend_pid() AND locktype = 'relation';
            SELECT pg_stat_get_xact_numscans('s.t'::regclass)"""
    )
    assert said.split() == ["sent", "AccessShareLock", "0"]


def test_it_needs_the_rights_of_the_statement(database):
    for statement in (LUCK, "CREATE TABLE s.new ()", "DROP SCHEMA s"):
        assert database.fails(f"SELECT ddlrepl.explain('{statement}')", user="alice").sqlstate == "42501"


def test_bad_input(database):
    assert database.query("SELECT * FROM ddlrepl.explain(NULL) UNION ALL SELECT * FROM ddlrepl.explain(' ; ')") == []
    with pytest.raises(psycopg2.errors.SyntaxError):
        database.query("SELECT ddlrepl.explain('ALTER TABEL t')")
