"""Running SQL in one database."""

import re
import subprocess
from collections.abc import Callable
from functools import partial
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, Optional

import psycopg2

from .programs import clean_environment
from .waiting import DEADLINE, wait_until

if TYPE_CHECKING:
    from .node import Node


class SqlError(Exception):
    """An error that the server gave to psql."""

    def __init__(self, report: str) -> None:
        super().__init__(report)
        first = re.search(r"(?:ERROR|FATAL):  (?:(\w{5}): )?(.*)", report)
        rest = report[first.start() :] if first else ""
        self.sqlstate = first and first.group(1)
        self.message = first.group(2) if first else report
        self.detail, self.hint, self.context = (
            "".join(re.findall(f"^{field}:  (.*)", rest, re.M)[:1]) for field in ("DETAIL", "HINT", "CONTEXT")
        )


class Database:
    def __init__(self, node: "Node", name: str) -> None:
        self.node = node
        self.name = name
        self.dsn = f"host={node.folder} port={node.port} user=postgres dbname={name}"
        self._observer: Any = None
        self._sessions: list[Any] = []

    def psql(self, script: str, *options: str, user: str = "postgres") -> "subprocess.CompletedProcess[str]":
        """Feed a script to psql in a new session, whatever comes of it."""
        arguments = ["-XAtq", "-v", "VERBOSITY=verbose", *options, "-d", f"{self.dsn} user={user}"]
        environment = clean_environment() | {"PGOPTIONS": f"-c lock_timeout={DEADLINE}s"}
        return self.node.installation.run("psql", *arguments, input=script, check=False, env=environment)

    def _must_run(self, script: str, user: str) -> "subprocess.CompletedProcess[str]":
        done = self.psql(script, "-v", "ON_ERROR_STOP=1", user=user)
        if done.returncode:
            raise SqlError(done.stderr)
        return done

    def sql(self, script: str, user: str = "postgres") -> str:
        """Run a script statement by statement in a new session, and return what it printed."""
        return self._must_run(script, user).stdout.strip()

    def notices(self, script: str, user: str = "postgres") -> str:
        """Like `sql`, but return the notices and warnings."""
        return self._must_run(script, user).stderr

    def fails(self, script: str, user: str = "postgres") -> SqlError:
        """Run a script that has to fail, and return its error."""
        try:
            self.sql(script, user)
        except SqlError as error:
            return error
        raise AssertionError(f"no error from: {script}")

    def connect(self, user: str = "postgres") -> Any:
        """A psycopg2 cursor on a new autocommit session. `execute` sends its text as one query string."""
        connection = psycopg2.connect(self.dsn, user=user, client_encoding="UTF8")
        connection.autocommit = True
        self._sessions = [session for session in self._sessions if not session.closed] + [connection]
        return connection.cursor()

    def _observe(self, query: str, parameters: tuple[object, ...]) -> Any:
        if self._observer is not None:
            try:
                self._observer.execute(query, parameters or None)
                return self._observer
            except psycopg2.Error as error:
                if error.pgcode and not self._observer.connection.closed:
                    raise
        self._observer = self.connect()  # the first use, or the server has restarted
        self._observer.execute(query, parameters or None)
        return self._observer

    def query(self, query: str, *parameters: object) -> list[tuple[Any, ...]]:
        """The rows of a query, from a session that stays open. Parameters are written %s."""
        cursor = self._observe(query, parameters)
        return list(cursor.fetchall()) if cursor.description is not None else []

    def records(self, query: str, *parameters: object) -> list[SimpleNamespace]:
        """Like `query`, with the columns as attributes."""
        cursor = self._observe(query, parameters)
        names = [column.name for column in cursor.description]
        return [SimpleNamespace(**dict(zip(names, row))) for row in cursor]

    def column(self, query: str, *parameters: object) -> list[Any]:
        return [row[0] for row in self.query(query, *parameters)]

    def value(self, query: str, *parameters: object) -> Any:
        """The first value of the first row, or None."""
        return next(iter(self.column(query, *parameters)), None)

    def wait_for(self, query: str, *parameters: object, seconds: float = DEADLINE) -> Any:
        """Wait until the query's value is true, and return it."""
        condition: Callable[[], Any] = partial(self.value, query, *parameters)
        return wait_until(condition, query, seconds)

    def has(self, relation: str) -> bool:
        return bool(self.value("SELECT to_regclass(%s) IS NOT NULL", relation))

    def status(self, name: str) -> Optional[SimpleNamespace]:
        """The row of ddlrepl.status for a publication or subscription."""
        query = "SET LOCAL IntervalStyle = postgres; SELECT * FROM ddlrepl.status WHERE name = %s"  # for psycopg2
        return next(iter(self.records(query, name)), None)

    def close(self) -> None:
        """End the sessions that this object opened."""
        for session in self._sessions:
            session.close()
        self._observer, self._sessions = None, []
