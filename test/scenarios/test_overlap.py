"""Schedules of three overlapping sessions: a short random run, and proof that each kind of fault would be seen."""

from contextlib import closing

import pytest

from workloads.overlap.schedule import Schedule, Step, schedule_from
from workloads.overlap.themes import TABLE
from workloads.overlap.trial import Kind, Trial


def schedule_of(*lines):
    """Each line is the number of a session, and its statement."""
    steps = [Step(session, sql, transaction=session, in_migration=False) for session, sql in lines]
    return Schedule(TABLE.set_up, steps)


@pytest.mark.once
def test_each_kind_of_fault_gets_its_verdict(workspace, preload):
    uncaptured = "SET ddlrepl.capture = off; ALTER TABLE t ADD w int; RESET ddlrepl.capture"
    waiting = schedule_of(
        (0, "BEGIN"), (0, "UPDATE t SET v = v * 2"), (1, "UPDATE t SET v = v + 1 RETURNING v"), (0, "COMMIT")
    )
    with closing(Trial(workspace, preload, streaming="off")) as trial:
        verdict = trial.judge(waiting)
        assert verdict.kind == Kind.CONVERGED and "s2: (goes on);  -- UPDATE 3 (3,) (5,) (7,)" in verdict.details
        assert trial.judge(schedule_of((0, uncaptured))).kind == Kind.DIFFERED
        assert (
            trial.judge(schedule_of((0, uncaptured), (1, "DELETE FROM t; INSERT INTO t VALUES (9)"))).kind
            == Kind.STOPPED
        )
        assert trial.judge(schedule_of((0, "SELECT extname FROM pg_extension"))).kind == Kind.HARMED


def test_a_seed_always_gives_the_same_schedule():
    first, again, other = ([str(step) for step in schedule_from(seed).steps] for seed in (1, 1, 2))
    assert first == again != other


@pytest.mark.versions
def test_random_schedules_keep_the_promise(workspace, preload):
    """Each mode of preloading takes other schedules, and another mode of streaming."""
    streaming = "off" if not preload else "parallel" if workspace.publisher_installation.major >= 16 else "on"
    with closing(Trial(workspace, preload, streaming)) as trial:
        verdicts = {seed: trial.judge(schedule_from(seed)) for seed in range(preload, 80, 2)}
    for seed, verdict in verdicts.items():
        assert verdict.kind.keeps_the_promise, f"seed {seed}: {verdict.kind.value}: {verdict.reason}\n{verdict.details}"
    assert sum(verdict.kind == Kind.CONVERGED for verdict in verdicts.values()) >= 0.9 * len(verdicts)
