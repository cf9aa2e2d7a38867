"""A schedule: some objects, and the statements of three sessions in the order in which they are to start."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from random import Random

from . import themes, tsql_themes
from .themes import Theme

SESSIONS = 3

# This makes a transaction outgrow the smallest logical_decoding_work_mem, so that it is streamed from there on.
PADDING = "SELECT pg_logical_emit_message(true, 'padding', repeat('x', 70000)) IS NULL"

TRANSACTION_CONTROL = re.compile("BEGIN(?!.*COMMIT)|COMMIT|ROLLBACK( PREPARED|$)|PREPARE|SET TRANSACTION")
SAVEPOINT_CONTROL = re.compile("SAVEPOINT|RELEASE|ROLLBACK TO")


@dataclass(frozen=True)
class Language:
    """What schedules are made of."""

    table: Theme
    themes: dict[str, Theme]
    # The first statement of each begins a transaction, and any others must follow its end.
    beginnings: list[list[str]]
    savepoint: str
    ends_of_savepoint: list[str]
    padding: list[str]
    can_prepare: bool


SQL = Language(
    themes.TABLE,
    themes.THEMES,
    beginnings=[["BEGIN"]] * 6
    + [["BEGIN ISOLATION LEVEL REPEATABLE READ"]] * 3
    + [["BEGIN ISOLATION LEVEL SERIALIZABLE"]],
    savepoint="SAVEPOINT s",
    ends_of_savepoint=["RELEASE s", "ROLLBACK TO s"],
    padding=[PADDING],
    can_prepare=True,
)

TSQL = Language(
    tsql_themes.TABLE,
    tsql_themes.THEMES,
    beginnings=[["BEGIN TRAN"]] * 4
    + [["SET TRANSACTION ISOLATION LEVEL SNAPSHOT BEGIN TRAN", "SET TRANSACTION ISOLATION LEVEL READ COMMITTED"]],
    savepoint="SAVE TRAN s",
    ends_of_savepoint=["ROLLBACK TRAN s"],
    padding=[],
    can_prepare=False,
)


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


def schedule_from(seed: int, language: Language = SQL) -> Schedule:
    random = Random(seed)
    chosen = [language.themes[name] for name in random.sample(sorted(language.themes), random.choice([1, 1, 1, 2]))]
    author = _Author(random, language, chosen)
    queues = [
        [step for _ in range(random.randint(1, 2)) for step in author.transaction(session)]
        for session in range(SESSIONS)
    ]
    turns = [session for session, queue in enumerate(queues) for _ in queue]
    random.shuffle(turns)
    set_up = [statement for theme in (language.table, *chosen) for statement in theme.set_up]
    return Schedule(set_up, [queues[session].pop(0) for session in turns])


class _Author:
    """Writes transactions without looking at a database, so some of their statements fail; that is compared too."""

    def __init__(self, random: Random, language: Language, chosen: list[Theme]) -> None:
        self._random = random
        self._language = language
        self._themes = chosen
        self._numbers = itertools.count(10)

    def transaction(self, session: int) -> list[Step]:
        number, migration = next(self._numbers), self._random.random() < 0.6
        alone = [statement for theme in self._themes for statement in theme.alone]
        if migration and alone and self._random.random() < 0.3:
            statements = [self._random.choice(alone)]
        elif self._random.random() < 0.3:
            statements = [self._statement(migration)]
        else:
            begin, *afterwards = self._random.choice(self._language.beginnings)
            statements = [begin, *self._body(migration), *self._end(f"'prepared {number}'"), *afterwards]
        return [Step(session, statement, number, migration) for statement in statements]

    def _statement(self, ddl: bool) -> str:
        theme = self._random.choice(self._themes) if self._random.random() < 0.75 else self._language.table
        template = self._random.choice(theme.ddl if ddl else theme.dml)
        return template.format(n=next(self._numbers), k=self._random.randint(1, 3))

    def _body(self, migration: bool) -> list[str]:
        kinds = [migration] + [migration and self._random.random() < 0.4 for _ in range(self._random.randint(0, 2))]
        self._random.shuffle(kinds)
        body = [self._statement(ddl) for ddl in kinds]
        if self._random.random() < 0.15:
            start = self._random.randrange(len(body))
            end = self._random.choice(self._language.ends_of_savepoint)
            body[start : start + 1] = [self._language.savepoint, body[start], end]
        if self._random.random() < 0.4:
            place = self._random.randint(1, len(body))
            body[place:place] = self._language.padding
        return body

    def _end(self, name: str) -> list[str]:
        end = "COMMIT" if self._random.random() < 0.9 else "ROLLBACK"
        prepares = self._language.can_prepare and self._random.random() < 0.1
        return [f"PREPARE TRANSACTION {name}", f"{end} PREPARED {name}"] if prepares else [end]
