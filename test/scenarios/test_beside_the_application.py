"""ddlrepl's locks neither starve a migration nor hold up a statement that stays local."""

from contextlib import ExitStack

import pytest

from background import begin, repeating

OWN_LOCKS = "SELECT count(*) FROM pg_locks WHERE pid = pg_backend_pid() AND locktype = 'object' AND objsubid > 0"


@pytest.mark.versions
@pytest.mark.parametrize(
    "statement",
    [
        "ALTER TYPE e RENAME VALUE 'l{0}' TO 'l{1}'",
        "CREATE OR REPLACE FUNCTION f(int) RETURNS bool IMMUTABLE RETURN {0} >= 0",
    ],
)
def test_a_lone_statement_gets_past_writers_that_lock_in_both_orders(pair, statement):
    """Without preload, the writers have not loaded the library."""
    pair.pub.sql("CREATE TYPE e AS ENUM ('l0'); CREATE FUNCTION f(int) RETURNS bool IMMUTABLE RETURN true")
    pair.pub.sql("".join(f"CREATE TABLE {t} (id serial PRIMARY KEY CHECK (f(id)), v e DEFAULT 'l0');" for t in "tuw"))
    pair.pub.sql("CREATE TABLE elsewhere (n int)")
    unrelated = begin(pair.pub, "INSERT INTO elsewhere VALUES (1)")
    work = (
        "INSERT INTO {} DEFAULT VALUES; SELECT pg_sleep({pause}); INSERT INTO {} DEFAULT VALUES; SELECT pg_sleep(0.01)"
    )
    with ExitStack() as writers:
        for place, order in enumerate(["tu", "ut", "uw", "wt", "tw", "ut"]):
            writers.enter_context(repeating(pair.pub, work.format(*order, pause=0.02 + place / 300), interval=0))
        pair.pub.wait_for("SELECT count(*) > 5 FROM t")
        for round_ in range(5):
            pair.pub.sql(statement.format(round_, round_ + 1))
    unrelated.execute("COMMIT")
    pair.converge()


@pytest.mark.versions
@pytest.mark.once
def test_statements_on_temporary_objects_take_no_lock(pair):
    pair.pub.sql("CREATE TYPE e AS ENUM ('a'); CREATE FUNCTION f(int) RETURNS int IMMUTABLE RETURN $1")
    session = begin(pair.pub, "SET ROLE alice")
    for statement in (
        "CREATE FUNCTION pg_temp.fire() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END'",
        "CREATE TEMP TABLE scratch (n int, v e)",
        "CREATE INDEX by_f ON scratch (f(n))",
        "ALTER TABLE scratch ADD CHECK (f(n) > 0)",
        "ALTER INDEX by_f RENAME TO i",
        "COMMENT ON COLUMN scratch.n IS 'x'",
        "CREATE TRIGGER fire BEFORE INSERT ON scratch FOR EACH ROW EXECUTE FUNCTION pg_temp.fire()",
        "CREATE POLICY mine ON scratch USING (f(n) > 0)",
        "CREATE VIEW implied AS SELECT * FROM (TABLE scratch) s",
        "CREATE TEMP SEQUENCE numbers; ALTER SEQUENCE numbers RESTART",
        "CREATE DOMAIN pg_temp.d AS e; CREATE TABLE pg_temp.copy AS TABLE scratch",
        "GRANT SELECT ON scratch TO bob",
        "DROP INDEX i; DROP TABLE scratch CASCADE",
        "SET search_path = pg_temp, public; CREATE TABLE by_path (v e)",
    ):
        session.execute(f"{statement}; {OWN_LOCKS}")
        assert session.fetchone() == (0,), statement
    session.execute("COMMIT")
    pair.converge()


@pytest.mark.once
def test_a_role_statement_that_nobody_gets_locks_nothing_that_it_relies_on(pair):
    relied_on = f"{OWN_LOCKS} AND mode = 'RowExclusiveLock' AND classid <> 'ddlrepl.ddl_events'::regclass"
    session = begin(pair.pub, f"CREATE ROLE only_here; GRANT only_here TO bob; {relied_on}")
    assert session.fetchone() == (0,)
    session.execute(f"CREATE TABLE t (n int); {relied_on}")
    assert session.fetchone() > (0,)
    session.execute("ROLLBACK")
