"""Judging schedules, on a publisher, its subscriber, and a plain server that shows what should have happened."""

import itertools
import re
import time
from collections import Counter
from dataclasses import dataclass
from enum import Enum
from functools import partial
from pathlib import Path

import psycopg2

from harness import Database, Lab, Node, SqlError, Workspace
from harness.node import TROUBLE
from harness.pair import PASSING_ERROR, WORKER_ERROR
from harness.snapshot import diff

from .clients import DEADLOCK, SqlClient
from .schedule import SESSIONS, SQL, Schedule, Step
from .sessions import PATIENCE_SECONDS, History, Hung, Sessions

LIBRARY = """
CREATE SCHEMA lib; GRANT USAGE ON SCHEMA lib TO PUBLIC;
CREATE TABLE lib.progress (n int PRIMARY KEY);
CREATE FUNCTION lib.volatile() RETURNS int VOLATILE LANGUAGE plpgsql AS 'BEGIN RETURN {0}; END';
CREATE FUNCTION lib.stable() RETURNS int STABLE LANGUAGE plpgsql AS 'BEGIN RETURN {0}; END';
CREATE FUNCTION lib.immutable() RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN {0}; END';
"""
STATE = (Path(__file__).parent / "state.sql").read_text()
CLEAR = "DROP SCHEMA IF EXISTS a, b, c CASCADE"
CLEAR_DEFAULT_PRIVILEGES = "ALTER DEFAULT PRIVILEGES REVOKE ALL ON TABLES FROM bob"

# New databases cost as much as several schedules, but dead rows in the catalogs slow down old ones.
SCHEDULES_PER_DATABASE = 200
FAILURES_OF_A_STOPPED_WORKER = 3
MOST_ORDERS_TRIED = 32


class Kind(Enum):
    """How a schedule can end, from the best to the worst."""

    CONVERGED = "converged"
    REFUSED = "refused on the publisher"
    MIGRATION_DEADLOCKED = "a migration was a deadlock's victim"
    STOPPED = "stopped"
    DIFFERED = "differed silently"
    HARMED = "the publisher behaved differently"
    HUNG = "hung"
    CRASHED = "crashed"

    @property
    def keeps_the_promise(self) -> bool:
        return self in (Kind.CONVERGED, Kind.REFUSED, Kind.MIGRATION_DEADLOCKED, Kind.STOPPED)


@dataclass(frozen=True)
class Verdict:
    kind: Kind
    # The same fault gives the same reason in other schedules, so that they can be counted together.
    reason: str = ""
    details: str = ""

    def gravity(self) -> int:
        return list(Kind).index(self.kind)


def _general(message: str) -> str:
    return re.sub(r'"[^"]*"|\b[abc]\.\w+|\b\w*\d+\b', "_", message)


def _changed(lines: list[str]) -> str:
    return ", ".join(sorted({line[1:].split()[0] for line in lines[2:] if line[0] in "+-"}))


def _without_identities(state: list[str]) -> list[str]:
    """ddlrepl chooses a replica identity for a table without a key, and a plain server does not."""
    return [line for line in state if not line.startswith("identity")]


def _begins_with_deadlocked_migration(differing: list[Step], history: History) -> bool:
    """The steps that were waiting for the victim may report their results before it does."""
    for step in differing:
        if step.in_migration and history.results[step].status == DEADLOCK:
            return True
        if step not in history.waited:
            break
    return False


class Trial:
    """Keeps its clusters, and its databases for as long as they stay healthy."""

    language = SQL
    # Whether a client can make an open transaction notice changes to the catalogs.
    _ways_of_caching: tuple[bool, ...] = (False, True)

    def __init__(self, workspace: Workspace, preload: bool, streaming: str, two_phase: bool = False) -> None:
        self._workspace, self._preload = workspace, preload
        self._options = f"streaming = {streaming}" + ", two_phase = true" * two_phase
        self._decoding_memory = "64MB" if streaming == "off" else "64kB"
        # PostgreSQL 18.6 crashes on these by itself; docs/troubleshooting.md describes it.
        self._avoids_savepoints = streaming != "off" and workspace.publisher_installation.major == 18
        self._start_clusters()

    def close(self) -> None:
        for sessions in self._sessions.values():
            sessions.close()
        for node in self._nodes:
            node.destroy()

    def judge(self, schedule: Schedule) -> Verdict:
        if self._avoids_savepoints:
            schedule = schedule.without_savepoints()
        verdict = self._judge_once(schedule)
        if verdict.kind == Kind.HARMED:
            # Two sessions that are woken together race, and on the plain server the other one may have won.
            verdict = self._judge_once(schedule)
        return verdict

    def _start_clusters(self) -> None:
        new_node = partial(self._workspace.node, self._workspace.publisher_installation)
        self._publisher = new_node(self._preload, logical_decoding_work_mem=self._decoding_memory)
        self._subscriber, self._plain = new_node(self._preload), new_node(preload=False)
        self._nodes = [self._publisher, self._subscriber, self._plain]
        self._create_databases()

    def _create_databases(self) -> None:
        self._lab = Lab(self._workspace, self._publisher, self._subscriber, self._preload)
        self._plain_lab = Lab(self._workspace, self._plain, self._plain, preload=False)
        pub, sub, self._reference = (self._database(node, 1 + (node is self._subscriber)) for node in self._nodes)
        self._pair = self._lab.pair(pub=pub, sub=sub, options=self._options)
        pub.close()  # A session loads the library when it connects.
        self._sessions = {
            database: Sessions(database, [SqlClient(database) for _ in range(SESSIONS)])
            for database in (pub, self._reference)
        }
        self._schedules = 0

    @staticmethod
    def _database(node: Node, value_of_functions: int) -> Database:
        node.admin.query("CREATE DATABASE trial")
        database = Database(node, "trial")
        database.query(LIBRARY.format(value_of_functions) + STATE)
        return database

    def _replace_databases(self) -> None:
        for sessions in self._sessions.values():
            sessions.close()
        self._lab.close()
        self._plain_lab.close()
        self._create_databases()

    def _judge_once(self, schedule: Schedule) -> Verdict:
        self._schedules += 1
        sessions = self._sessions[self._pair.pub]
        log_positions = {node: node.log_position() for node in self._nodes}
        try:
            history = self._run(self._pair.pub, schedule, schedule.steps)
            state = self._state(self._pair.pub)
            subscriber = self._check_subscriber(state, log_positions)
            verdict = max(subscriber, self._check_publisher(schedule, history, state), key=Verdict.gravity)
            worn_out = subscriber.kind == Kind.STOPPED or self._schedules >= SCHEDULES_PER_DATABASE
            if worn_out and subscriber.kind != Kind.HUNG:
                self._replace_databases()
        except Hung as hung:
            verdict = Verdict(Kind.HUNG, str(hung))
        except (psycopg2.Error, SqlError, AssertionError) as error:
            verdict = Verdict(Kind.CRASHED, _general(str(error).splitlines()[0]), str(error))
        for node, position in log_positions.items():
            if trouble := TROUBLE.search(log := node.log(position)):
                verdict = Verdict(Kind.CRASHED, _general(trouble[0]), log[: trouble.end() + 300][-3000:])
        if verdict.kind in (Kind.HUNG, Kind.CRASHED):
            self.close()
            self._start_clusters()
        script = "".join(f"{statement};\n" for statement in schedule.set_up)
        return Verdict(verdict.kind, verdict.reason, f"{script}{sessions.history}\n\n{verdict.details}")

    def _run(self, database: Database, schedule: Schedule, steps: list[Step], fresh_caches: bool = False) -> History:
        clear = [CLEAR] + [CLEAR_DEFAULT_PRIVILEGES] * database.value("SELECT EXISTS (TABLE pg_default_acl)")
        database.query(";".join(clear + schedule.set_up))
        return self._sessions[database].run(steps, fresh_caches)

    def _state(self, database: Database) -> list[str]:
        return sorted(database.column("SELECT lib.state('{a, b, c}')"))

    def _check_subscriber(self, state: list[str], log_positions: dict[Node, int]) -> Verdict:
        self._pair.pub.query("INSERT INTO lib.progress VALUES (%s)", self._schedules)
        start = time.monotonic()
        while not self._pair.sub.value("SELECT true FROM lib.progress WHERE n = %s", self._schedules):
            log, waited = self._subscriber.log(log_positions[self._subscriber]), time.monotonic() - start
            errors = Counter(error for error in WORKER_ERROR.findall(log) if not PASSING_ERROR.search(error))
            for error, times in errors.items():
                if times >= FAILURES_OF_A_STOPPED_WORKER and "parallel apply worker" not in error:
                    return Verdict(Kind.STOPPED, _general(error), log[log.rindex(error) :].split("] LOG:")[0])
            if waited > PATIENCE_SECONDS:
                return Verdict(Kind.HUNG, "the subscriber does not catch up", log[-2000:])
            time.sleep(max(0.005, waited / 2))
        lines = diff(state, self._state(self._pair.sub))
        if not lines:
            return Verdict(Kind.CONVERGED)
        return Verdict(Kind.DIFFERED, _changed(lines), "\n".join(lines))

    def _check_publisher(self, schedule: Schedule, history: History, state: list[str]) -> Verdict:
        """Look for a run on the plain server that has the same results.

        ddlrepl may make a statement wait, so there it may start at any moment of that wait. The moment
        at which an open transaction notices changes to the catalogs is not defined either, so both extremes are tried.
        """
        orders = [
            order for early in (False, True) for order in itertools.islice(history.orders(early), MOST_ORDERS_TRIED)
        ]
        attempts = []
        for fresh_caches, order in itertools.product(self._ways_of_caching, orders):
            plain = self._run(self._reference, schedule, order, fresh_caches)
            differing = [step for step, result in history.results.items() if result != plain.results[step]]
            lines = [] if differing else diff(*map(_without_identities, (state, self._state(self._reference))))
            if not differing and not lines:
                return Verdict(Kind.CONVERGED)
            if _begins_with_deadlocked_migration(differing, history):
                return Verdict(Kind.MIGRATION_DEADLOCKED, details=f"On a plain server:\n{plain}")
            agreed = list(history.results).index(differing[0]) if differing else len(history.results)
            attempts.append((agreed, differing, lines, plain))

        _, differing, lines, plain = max(attempts, key=lambda attempt: attempt[0])
        details = "\n".join(["On a plain server:", str(plain), *lines[2:]])
        if not differing:
            return Verdict(Kind.HARMED, f"another final state: {_changed(lines)}", details)
        step = differing[0]
        result, expected = history.results[step], plain.results[step]
        if result.raised_by_ddlrepl and step.in_migration:
            return Verdict(Kind.REFUSED, _general(result.message), details)
        reason = f"{result.message or result.status}, instead of {expected.message or expected.status}"
        return Verdict(Kind.HARMED, _general(reason), details)
