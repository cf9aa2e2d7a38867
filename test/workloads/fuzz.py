"""Run random DDL and DML on a publisher, checking all along that the subscriber converges."""

import argparse
import sys
from random import randrange

from harness import Pair, Workspace
from harness.programs import SOURCE
from harness.lab import temporary_lab

from .workload import SET_UP, Workload

STEPS_BETWEEN_CHECKS = 25


def fuzz(pair: Pair, workload: Workload, steps: int) -> None:
    pair.pub.sql(SET_UP)
    cursor = pair.pub.connect()
    for step in range(1, steps + 1):
        workload.step(cursor)
        if step % STEPS_BETWEEN_CHECKS == 0 or step == steps:
            pair.converge()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=randrange(10**6), help="of the first run; default: random")
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--steps", type=int, default=500, help="transactions in each run")
    arguments = parser.parse_args()
    failures = 0
    with Workspace() as workspace:
        for seed in range(arguments.seed, arguments.seed + arguments.runs):
            workload = Workload(seed)
            try:
                with temporary_lab(workspace, preload=seed % 2 == 0) as lab:
                    fuzz(lab.pair(), workload, arguments.steps)
                print(f"seed {seed}: converged after {workload.counts['ran']} statements", flush=True)
            except Exception as error:
                failures += 1
                script = SOURCE / "build" / f"fuzz-{seed}.sql"
                script.write_text("\n".join([SET_UP, *workload.history, ""]))
                print(f"seed {seed}: {type(error).__name__}: {error}\nIts statements are in {script}", flush=True)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
