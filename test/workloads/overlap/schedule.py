"""A schedule: some objects, and the statements of three sessions in the order in which they are to start."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from random import Random

from .themes import TABLE, THEMES, Theme

SESSIONS = 3

# This makes a transaction outgrow the smallest logical_decoding_work_mem, so that it is streamed from there on.
PADDING = "SELECT pg_logical_emit_message(true, 'padding', repeat('x', 70000)) IS NULL"

BEGINNINGS = ["BEGIN"] * 6 + ["BEGIN ISOLATION LEVEL REPEATABLE READ"] * 3 + ["BEGIN ISOLATION LEVEL SERIALIZABLE"]
TRANSACTION_CONTROL = re.compile("BEGIN|COMMIT|ROLLBACK( PREPARED|$)|PREPARE")
SAVEPOINT_CONTROL = re.compile("SAVEPOINT|RELEASE|ROLLBACK TO")


@dataclass(frozen=True, eq=False)
class Step:
    session: int
    sql: str
    # Steps of one transaction share this number.
    transaction: int
    in_migration: bool

    def __str__(self) -> str:
        return f"s{self.session + 1}: {self.sql}"


@dataclass(frozen=True)
class Schedule:
    set_up: list[str]
    steps: list[Step]

    def without_savepoints(self) -> "Schedule":
        return replace(self, steps=[step for step in self.steps if not SAVEPOINT_CONTROL.match(step.sql)])

    def simpler(self) -> Iterator["Schedule"]:
        """Each schedule that has one transaction or one statement fewer."""
        for transaction in sorted({step.transaction for step in self.steps}):
            yield replace(self, steps=[step for step in self.steps if step.transaction != transaction])
        for step in self.steps:
            if not TRANSACTION_CONTROL.match(step.sql):
                yield replace(self, steps=[other for other in self.steps if other is not step])


def schedule_from(seed: int) -> Schedule:
    random = Random(seed)
    themes = [THEMES[name] for name in random.sample(sorted(THEMES), random.choice([1, 1, 1, 2]))]
    author = _Author(random, themes)
    queues = [
        [step for _ in range(random.randint(1, 2)) for step in author.transaction(session)]
        for session in range(SESSIONS)
    ]
    turns = [session for session, queue in enumerate(queues) for _ in queue]
    random.shuffle(turns)
    set_up = [statement for theme in (TABLE, *themes) for statement in theme.set_up]
    return Schedule(set_up, [queues[session].pop(0) for session in turns])


class _Author:
    """Writes transactions without looking at a database, so some of their statements fail; that is compared too."""

    def __init__(self, random: Random, themes: list[Theme]) -> None:
        self._random = random
        self._themes = themes
        self._numbers = itertools.count(10)

    def transaction(self, session: int) -> list[Step]:
        number, migration = next(self._numbers), self._random.random() < 0.6
        alone = [statement for theme in self._themes for statement in theme.alone]
        if migration and alone and self._random.random() < 0.3:
            statements = [self._random.choice(alone)]
        elif self._random.random() < 0.3:
            statements = [self._statement(migration)]
        else:
            statements = [self._random.choice(BEGINNINGS), *self._body(migration), *self._end(f"'prepared {number}'")]
        return [Step(session, statement, number, migration) for statement in statements]

    def _statement(self, ddl: bool) -> str:
        theme = self._random.choice(self._themes) if self._random.random() < 0.75 else TABLE
        template = self._random.choice(theme.ddl if ddl else theme.dml)
        return template.format(n=next(self._numbers), k=self._random.randint(1, 3))

    def _body(self, migration: bool) -> list[str]:
        kinds = [migration] + [migration and self._random.random() < 0.4 for _ in range(self._random.randint(0, 2))]
        self._random.shuffle(kinds)
        body = [self._statement(ddl) for ddl in kinds]
        if self._random.random() < 0.15:
            start = self._random.randrange(len(body))
            body[start : start + 1] = ["SAVEPOINT s", body[start], self._random.choice(["RELEASE s", "ROLLBACK TO s"])]
        if self._random.random() < 0.4:
            body.insert(self._random.randint(1, len(body)), PADDING)
        return body

    def _end(self, name: str) -> list[str]:
        end = "COMMIT" if self._random.random() < 0.9 else "ROLLBACK"
        return [f"PREPARE TRANSACTION {name}", f"{end} PREPARED {name}"] if self._random.random() < 0.1 else [end]
