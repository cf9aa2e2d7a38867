"""Connections that start a statement, and give its result when that has come."""

import os
import re
import select
from dataclasses import dataclass, field
from typing import Optional, Protocol

import psycopg2
import psycopg2.extensions

from harness import Database, SqlError, Tds

from .schedule import TRANSACTION_CONTROL

# A step counts as waiting only after its check for a deadlock, so that the victim is the one that closes a cycle.
DEADLOCK_TIMEOUT = "5ms"
DEADLOCK = "ERROR 40P01"

# Taking a lock makes a session notice what others have changed in the catalogs. This takes one, and no snapshot.
NOTICE_CHANGES = "SAVEPOINT notice; LOCK lib.progress IN ACCESS SHARE MODE; ROLLBACK TO notice; RELEASE notice;"


@dataclass(frozen=True)
class Result:
    """What the client saw. Messages may hold OIDs, so only the SQLSTATE of an error is compared."""

    status: str
    rows: list[str] = field(default_factory=list)
    message: str = field(default="", compare=False)
    raised_by_ddlrepl: bool = field(default=False, compare=False)

    def __str__(self) -> str:
        return " ".join(filter(None, [self.status, *self.rows, self.message]))


class Client(Protocol):
    pid: int

    def fileno(self) -> int:
        """It becomes readable when there is something to poll."""

    def start(self, statement: str, fresh_caches: bool = False) -> None:
        """With `fresh_caches`, an open transaction first notices what others have changed in the catalogs."""

    def poll(self) -> Optional[Result]:
        """Nothing if the statement has not ended yet."""

    def close(self) -> None:
        """End the session."""


def run(client: Client, statement: str) -> Result:
    """Run a statement that has to succeed."""
    client.start(statement)
    while select.select([client], [], []) and not (result := client.poll()):
        pass
    assert result and not result.status.startswith("ERROR"), f"{statement}: {result}"
    return result


class SqlClient:
    def __init__(self, database: Database) -> None:
        options = f"-c search_path=a,b -c deadlock_timeout={DEADLOCK_TIMEOUT} -c client_min_messages=error"
        self._connection = connection = psycopg2.connect(database.dsn, options=options, async_=True)
        while (state := connection.poll()) != psycopg2.extensions.POLL_OK:
            reading = state == psycopg2.extensions.POLL_READ
            select.select([connection] * reading, [connection] * (not reading), [])
        self._cursor = connection.cursor()
        self.pid: int = connection.info.backend_pid

    def fileno(self) -> int:
        return int(self._connection.fileno())

    def start(self, statement: str, fresh_caches: bool = False) -> None:
        in_transaction = self._connection.info.transaction_status == psycopg2.extensions.TRANSACTION_STATUS_INTRANS
        notice = fresh_caches and in_transaction and not TRANSACTION_CONTROL.match(statement)
        self._cursor.execute(NOTICE_CHANGES * notice + statement)

    def poll(self) -> Optional[Result]:
        cursor = self._cursor
        try:
            if self._connection.poll() != psycopg2.extensions.POLL_OK:
                return None
            return Result(cursor.statusmessage, sorted(map(str, cursor)) if cursor.description else [])
        except psycopg2.Error as error:
            if self._connection.closed or not error.pgcode:
                raise
            ours = not (error.diag.source_file or "").endswith((".c", ".y", ".l"))
            return Result(f"ERROR {error.pgcode}", message=error.diag.message_primary, raised_by_ddlrepl=ours)

    def close(self) -> None:
        self._connection.close()


class TsqlClient:
    """Each $ in a statement stands for `suffix`, with which the objects of one run get names of their own."""

    # The program answers its command "version" by itself. That marks the end of a result, at no cost to the server.
    END = re.compile(r"using TDS version.*\n")
    MESSAGE = re.compile(r"^(Msg|Error) (\d+) \(severity (\d+).*\n\s*(.*)\n", re.M)
    DEADLOCK_NUMBER = "1205"

    def __init__(self, server: Tds) -> None:
        self._program = server.start_client()
        self._printed = b""
        self.suffix = ""
        run(self, "SET NOCOUNT ON")  # This also takes in what the program prints when it logs in.
        self.pid = int(run(self, "SELECT @@spid").rows[0])

    def fileno(self) -> int:
        assert self._program.stdout
        return self._program.stdout.fileno()

    def start(self, statement: str, fresh_caches: bool = False) -> None:
        assert self._program.stdin
        self._program.stdin.write(statement.replace("$", self.suffix) + "\ngo\nversion\n")
        self._program.stdin.flush()

    def poll(self) -> Optional[Result]:
        more = os.read(self.fileno(), 1 << 16)
        self._printed += more
        printed, *after_end = self.END.split(self._printed.decode(errors="replace"))
        messages = self.MESSAGE.findall(printed)
        if not more or any(source == "Error" for source, *_ in messages):
            raise SqlError(f"ERROR:  the TDS connection is lost\n{printed}")
        if not after_end:
            return None
        self._printed = b""
        for _, number, severity, text in messages:
            if int(severity) > 10:
                status = DEADLOCK if number == self.DEADLOCK_NUMBER else f"ERROR {number}"
                text = text.strip('"').replace(self.suffix, "$")
                return Result(status, message=text, raised_by_ddlrepl="ddlrepl" in text)
        return Result("done", sorted(self.MESSAGE.sub("", printed).splitlines()))

    def close(self) -> None:
        self._program.kill()
        self._program.communicate()
