"""Running a schedule's steps one at a time. When a step waits for a lock, the other sessions go on."""

import select
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, product

from harness import Database

from .clients import Client, Result
from .schedule import Step

QUIET_SECONDS = 0.02
PATIENCE_SECONDS = 60

# A session may also wait by trying a lock again and again, with pauses in between.
WAITS = """SELECT pid, pg_blocking_pids(pid), (pg_stat_get_activity(pid)).wait_event_type IN ('Extension', 'Timeout')
           FROM unnest(%s) pid"""


class Hung(Exception):
    """No session can go on."""


@dataclass
class History:
    """`events` has each step where it started, and a step that had to wait once more, where it ended."""

    events: list[Step] = field(default_factory=list)
    waited: list[Step] = field(default_factory=list)
    results: dict[Step, Result] = field(default_factory=dict)

    def orders(self, early_snapshots: bool) -> Iterator[list[Step]]:
        """Each order in which the steps could have started, if one that waited starts at any moment of its wait.

        Orders in which those steps start at either end of their waits come first, since they usually suffice.
        With `early_snapshots`, such a step's transaction still takes its snapshot when the wait begins.
        """
        starts = {step: self.events.index(step) for step in self.events}
        ends = {step: position for position, step in enumerate(self.events)}
        extremes = [(starts[step], ends[step]) for step in self.waited]
        for step in self.waited * early_snapshots:
            starts = {replace(step, sql="SELECT 1"): starts[step]} | starts
        seen = set()
        for moments in chain(product(*extremes), product(*(range(start, end + 1) for start, end in extremes))):
            positions = starts | dict(zip(self.waited, moments))
            order = tuple(sorted(starts, key=lambda step: (positions[step], step in self.waited)))
            if order not in seen:
                seen.add(order)
                yield list(order)

    def __str__(self) -> str:
        lines = []
        for position, step in enumerate(self.events):
            ended = step not in self.events[position + 1 :] and step in self.results
            text = str(step) if step not in self.events[:position] else f"s{step.session + 1}: (goes on)"
            lines.append(f"{text};  -- {self.results[step] if ended else 'waits'}")
        return "\n".join(lines)


class Sessions:
    def __init__(self, database: Database, clients: Sequence[Client]) -> None:
        self._database = database
        self._clients = clients
        self._running: dict[Client, Step] = {}
        self.history = History()

    def close(self) -> None:
        for client in self._clients:
            client.close()

    def run(self, steps: list[Step], fresh_caches: bool = False) -> History:
        """Start the steps in their order, passing over those of a session that is waiting."""
        self.history, remaining = History(), list(steps)
        while remaining or self._running:
            step = next((step for step in remaining if self._clients[step.session] not in self._running), None)
            if step:
                remaining.remove(step)
                self._start(step, fresh_caches)
            elif not self._collect(PATIENCE_SECONDS):
                raise Hung("the sessions wait for each other")
            self._settle()
            self.history.waited += [step for step in self._running.values() if step not in self.history.waited]
        return self.history

    def _start(self, step: Step, fresh_caches: bool) -> None:
        self._clients[step.session].start(step.sql, fresh_caches)
        self._running[self._clients[step.session]] = step
        self.history.events.append(step)

    def _settle(self) -> None:
        """Return when each step has ended or waits for another session."""
        start = time.monotonic()
        while self._running:
            elapsed = time.monotonic() - start
            if elapsed > PATIENCE_SECONDS:
                raise Hung("a statement does not end")
            if not self._collect(max(QUIET_SECONDS, elapsed / 2)) and self._all_wait() and not self._collect(0):
                return

    def _all_wait(self) -> bool:
        """Whether all running steps wait, and not in a cycle that the server is about to break."""
        waits = self._database.query(WAITS, [client.pid for client in self._running])
        if not all(blockers or pausing for _, blockers, pausing in waits):
            return False
        unresolved = {pid: set(blockers) for pid, blockers, _ in waits}
        while free := [pid for pid, blockers in unresolved.items() if not blockers & unresolved.keys()]:
            for pid in free:
                del unresolved[pid]
        return not unresolved

    def _collect(self, seconds: float) -> bool:
        """Take in the results that arrive within that time, and tell whether anything arrived."""
        readable, _, _ = select.select(list(self._running), [], [], seconds)
        for client in readable:
            if not (result := client.poll()):
                continue
            step = self._running.pop(client)
            self.history.results[step] = result
            if step in self.history.waited:
                self.history.events.append(step)
        return bool(readable)
