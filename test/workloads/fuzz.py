"""Run random DDL and DML on a publisher, checking all along that the subscriber converges."""

import argparse
import os
import shutil
import sys
import tempfile
from pathlib import Path
from contextlib import closing
from random import randrange

from harness import Pair, Workspace
from harness.follower import FollowedPair
from harness.programs import NEEDS_BABELFISH, SOURCE
from harness.lab import temporary_lab

from .configurations.campaign import campaign as configurations
from .overlap.campaign import campaign
from .overlap.trial import Trial
from .overlap.tsql_trial import TsqlTrial
from .workload import SET_UP, Workload

STEPS_BETWEEN_CHECKS = 25


def fuzz(pair: Pair, workload: Workload, steps: int) -> None:
    pair.pub.sql(SET_UP)
    cursor = pair.pub.connect()
    for step in range(1, steps + 1):
        workload.step(cursor)
        if step % STEPS_BETWEEN_CHECKS == 0 or step == steps:
            pair.converge()


def one_session(seeds: range, steps: int, follow: bool) -> bool:
    failures = 0
    with Workspace() as workspace:
        for seed in seeds:
            workload = Workload(seed)
            try:
                with temporary_lab(workspace, preload=seed % 2 == 0) as lab:
                    if follow:
                        with closing(FollowedPair(lab)) as pair:
                            fuzz(pair.start(), workload, steps)
                    else:
                        fuzz(lab.pair(), workload, steps)
                print(f"seed {seed}: converged after {workload.counts['ran']} statements", flush=True)
            except Exception as error:
                failures += 1
                script = SOURCE / "build" / f"fuzz-{seed}.sql"
                script.write_text("\n".join([SET_UP, *workload.history, ""]))
                print(f"seed {seed}: {type(error).__name__}: {error}\nIts statements are in {script}", flush=True)
    return not failures


def three_sessions(seeds: range, arguments: argparse.Namespace) -> bool:
    with Workspace() as workspace:
        major = workspace.publisher_installation.major
        if (arguments.streaming == "parallel" and major < 16) or (arguments.two_phase and major < 15):
            sys.exit("--streaming parallel needs PostgreSQL 16, and --two-phase needs 15. Set PG_CONFIG.")
        trial = Trial(workspace, not arguments.no_preload, arguments.streaming, arguments.two_phase)
        folder = SOURCE / "build" / f"overlap-{major}-{arguments.streaming}"
        return campaign(trial, seeds, folder, arguments.reduce)


def three_tsql_sessions(seeds: range, arguments: argparse.Namespace) -> bool:
    with Workspace() as workspace:
        babelfish = workspace.babelfish_installation or sys.exit(f"--tsql {NEEDS_BABELFISH}")
        with closing(TsqlTrial(workspace, babelfish, arguments.tsql, not arguments.subscriber_only)) as trial:
            return campaign(trial, seeds, SOURCE / "build" / f"overlap-tsql-{arguments.tsql}", arguments.reduce)


def prefer_memory() -> None:
    """Short runs spend much of their time on making and removing files."""
    memory = Path("/dev/shm")
    if "TMPDIR" not in os.environ and memory.is_dir() and not os.statvfs(memory).f_flag & os.ST_NOEXEC:
        if shutil.disk_usage(memory).free > 4 << 30:
            tempfile.tempdir = str(memory)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=randrange(10**6), help="of the first run; default: random")
    parser.add_argument("--runs", type=int, help="default: 20, or 500 of the short kinds")
    parser.add_argument("--steps", type=int, default=500, help="transactions in each run of one session")
    parser.add_argument("--follow", action="store_true", help="in runs of one session, subscribe with ddlrepl follow")
    parser.add_argument("--configurations", action="store_true", help="each run is short, and draws its configuration")
    overlap = parser.add_argument_group("three sessions")
    overlap.add_argument("--overlap", action="store_true", help="each run is a schedule of overlapping transactions")
    overlap.add_argument("--streaming", choices=["off", "on", "parallel"], default="off", help="of the subscription")
    overlap.add_argument("--two-phase", action="store_true", help="subscribe with two_phase = true")
    overlap.add_argument("--no-preload", action="store_true", help="leave shared_preload_libraries empty")
    overlap.add_argument("--tsql", choices=["worker", "tds"], help="use T-SQL clients, and this route of replay")
    overlap.add_argument("--subscriber-only", action="store_true", help="with --tsql: compare with no plain server")
    overlap.add_argument("--reduce", action="store_true", help="shorten each schedule that does not converge")
    arguments = parser.parse_args()
    if (arguments.tsql and not arguments.overlap) or (arguments.subscriber_only and not arguments.tsql):
        parser.error("--tsql needs --overlap, and --subscriber-only needs --tsql")
    if arguments.follow and (arguments.overlap or arguments.configurations):
        parser.error("--follow goes with neither --overlap nor --configurations")
    seeds = range(
        arguments.seed,
        arguments.seed + (arguments.runs or (500 if arguments.overlap or arguments.configurations else 20)),
    )
    print(f"seeds from {arguments.seed}", flush=True)
    if arguments.configurations:
        prefer_memory()
        with Workspace() as workspace:
            return 0 if configurations(workspace, seeds, SOURCE / "build" / "configurations") else 1
    overlapping = three_tsql_sessions if arguments.tsql else three_sessions
    passed = (
        overlapping(seeds, arguments) if arguments.overlap else one_session(seeds, arguments.steps, arguments.follow)
    )
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
