"""T-SQL migrations that overlap, by either route of replay."""

from contextlib import closing

import pytest

from workloads.overlap.schedule import TSQL, Schedule, Step, schedule_from
from workloads.overlap.trial import Kind
from workloads.overlap.tsql_trial import TsqlTrial


def rename(name, successor, kind="OBJECT"):
    return f"EXEC sp_rename 'a$.{name}', 'old', '{kind}' EXEC sp_rename 'a$.{successor}', '{name}', '{kind}'"


SWAP_TYPES = rename("d", "d_new", "USERDATATYPE")

# The theme whose objects are there, a statement that commits last, and one that has to wait for it.
WAITING = [
    ("functions", "ALTER TABLE a$.t ADD CHECK (a$.f(id) = 1)", rename("f", "f_new")),
    ("functions", "CREATE TABLE a$.n (x INT DEFAULT master . [A$].[F] (1))", rename("f", "f_new")),
    ("functions", "CREATE VIEW a$.v AS SELECT a$.f(1) AS x", rename("f", "f_new")),
    ("alias types", "ALTER TABLE a$.t ADD x a$.d", SWAP_TYPES),
    ("alias types", "SELECT x INTO a$.n FROM a$.typed", SWAP_TYPES),
    ("computed column", "INSERT a$.g (id) VALUES (2)", rename("inner_f", "inner_new")),
    ("sequences", "CREATE TABLE a$.n (x BIGINT DEFAULT NEXT VALUE FOR a$.s)", rename("s", "s_new")),
    ("procedures", "CREATE PROCEDURE a$.q @r a$.list READONLY AS SELECT 1", rename("list", "list_new")),
    ("tables", "EXEC sp_addextendedproperty 'Note', 'x', 'schema', 'a$', 'table', 'u'", "DROP TABLE a$.u"),
    ("permissions", "CREATE TABLE a$.n (x INT)", "GRANT SELECT ON SCHEMA::a$ TO r$"),
]

# Likewise, but the second statement has no reason to wait.
PASSING = [
    ("hidden names", "CREATE VIEW a$.v AS SELECT id FROM h$", "CREATE TABLE a$.h$ (id SMALLINT)"),
    ("functions", "ALTER TABLE a$.t ADD CHECK (a$.f(id) = 1)", "CREATE VIEW a$.v AS SELECT a$.f(1) AS x"),
    ("functions", "ALTER TABLE a$.t ADD CHECK (a$.f(id) = 1)", "EXEC sp_rename 'a$.f_new', 'g', 'OBJECT'"),
]


def overtaken(theme, first, second):
    lines = [(0, "BEGIN TRAN"), (0, first), (1, second), (0, "COMMIT")]
    steps = [Step(session, sql, transaction=session, in_migration=True) for session, sql in lines]
    return Schedule(TSQL.table.set_up + TSQL.themes[theme].set_up, steps)


@pytest.mark.parametrize("route", ["worker", "tds"])
def test_statement_keeps_its_meaning_until_it_commits(workspace, babelfish_installation, route):
    with closing(TsqlTrial(workspace, babelfish_installation, route, checks_publisher=False)) as trial:
        for case in WAITING + PASSING:
            verdict = trial.judge(overtaken(*case))
            assert verdict.kind == Kind.CONVERGED and "ERROR" not in verdict.details, verdict.details
            assert ("-- waits" in verdict.details) == (case in WAITING), verdict.details


def test_second_identity_column_is_refused(workspace, babelfish_installation):
    """Without the table's lock, Babelfish does not see the first."""
    schedule = overtaken("tables", "ALTER TABLE a$.t ADD a INT IDENTITY", "ALTER TABLE a$.t ADD b INT IDENTITY")
    with closing(TsqlTrial(workspace, babelfish_installation, "worker", checks_publisher=False)) as trial:
        verdict = trial.judge(schedule)
    assert verdict.kind == Kind.CONVERGED and "a second IDENTITY column" in verdict.details, verdict.details


def test_random_schedules_keep_the_promise(workspace, babelfish_installation):
    with closing(TsqlTrial(workspace, babelfish_installation, "tds", checks_publisher=True)) as trial:
        verdicts = {seed: trial.judge(schedule_from(seed, TSQL)) for seed in range(15)}
    for seed, verdict in verdicts.items():
        assert verdict.kind.keeps_the_promise, f"seed {seed}: {verdict.kind.value}: {verdict.reason}\n{verdict.details}"
    assert sum(verdict.kind == Kind.CONVERGED for verdict in verdicts.values()) >= 0.8 * len(verdicts)
