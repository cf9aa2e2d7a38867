"""Judging many schedules, and reducing those that do not converge."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from .schedule import Schedule, schedule_from
from .trial import Kind, Trial, Verdict

SCHEDULES_BETWEEN_REPORTS = 500


def reduced(trial: Trial, schedule: Schedule, verdict: Verdict) -> Verdict:
    """The verdict on the shortest part of the schedule that still ends in the same way."""
    for simpler in schedule.simpler():
        other = trial.judge(simpler)
        if (other.kind, other.reason) == (verdict.kind, verdict.reason):
            return reduced(trial, simpler, other)
    return verdict


def campaign(trial: Trial, seeds: Iterable[int], folder: Path, reduce: bool) -> bool:
    """Write a file for each schedule that does not converge, print the totals, and tell whether the promise held."""
    folder.mkdir(parents=True, exist_ok=True)
    outcomes: dict[tuple[Kind, str], list[int]] = defaultdict(list)
    try:
        for count, seed in enumerate(seeds, start=1):
            schedule = schedule_from(seed, trial.language)
            verdict = trial.judge(schedule)
            outcomes[verdict.kind, verdict.reason].append(seed)
            if verdict.kind != Kind.CONVERGED:
                verdict = reduced(trial, schedule, verdict) if reduce else verdict
                headline = f"seed {seed}: {verdict.kind.value}: {verdict.reason}"
                (folder / f"{seed}.txt").write_text(f"{headline}\n\n{verdict.details}\n")
                print(headline, flush=True)
            if count % SCHEDULES_BETWEEN_REPORTS == 0:
                print(f"{count} schedules so far", flush=True)
    finally:
        for (kind, reason), found in sorted(outcomes.items(), key=lambda outcome: -len(outcome[1])):
            example = "" if kind == Kind.CONVERGED else f" (for instance {folder / str(found[0])}.txt)"
            print(f"{len(found):6} {': '.join(filter(None, [kind.value, reason]))}{example}")
    return all(kind.keeps_the_promise for kind, _ in outcomes)
