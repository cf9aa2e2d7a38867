"""A statement that runs beside others, and may have to wait for them."""

import threading
from contextlib import contextmanager

import psycopg2

from harness.waiting import DEADLINE, wait_until


class Background:
    """Starts a statement in a session of its own, and returns when it has ended or waits for a lock."""

    def __init__(self, database, statement, session=None):
        self._database = database
        self._error = None
        self.session = session or database.connect()
        self._thread = threading.Thread(target=self._run, args=(statement,), daemon=True)
        self._thread.start()
        self.waits()

    def _run(self, statement):
        try:
            self.session.execute(statement)
        except psycopg2.Error as error:
            self._error = error

    def waits(self, behind=None):
        """Return True once it waits for a lock (of the session `behind`), or False once it has ended."""

        def settled():
            blockers = self._database.value("SELECT pg_blocking_pids(%s)", self.session.connection.get_backend_pid())
            blocked = behind.connection.get_backend_pid() in blockers if behind else blockers
            return blocked or not self._thread.is_alive()

        wait_until(settled, "a statement to end or to wait")
        return self._thread.is_alive()

    def finish(self):
        """Wait for its end, and raise its error."""
        self._thread.join(DEADLINE)
        assert not self._thread.is_alive(), "the statement hangs"
        if self._error:
            raise self._error

    def cancel(self):
        self.session.connection.cancel()
        self._thread.join(DEADLINE)
        assert isinstance(self._error, psycopg2.errors.QueryCanceled)


@contextmanager
def repeating(database, statement, interval=0.002):
    """Runs a statement again and again in a session of its own, until the block ends or the database is fenced."""
    session, done, errors = database.connect(), threading.Event(), []

    def repeat():
        try:
            while not done.wait(interval):
                session.execute(statement)
        except psycopg2.Error as error:
            errors.append(error)

    thread = threading.Thread(target=repeat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join(DEADLINE)
    assert all("is fenced" in str(error) for error in errors), errors


def begin(database, statements):
    """A session whose open transaction has run the statements."""
    session = database.connect()
    session.execute(f"BEGIN; {statements}")
    return session
