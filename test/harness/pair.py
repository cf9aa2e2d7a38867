"""A publisher, a subscriber and the subscription between them."""

import re
from collections import Counter
from types import SimpleNamespace
from typing import Optional

from .database import Database
from .snapshot import differences
from .waiting import DEADLINE, wait_until

WORKER_ERROR = re.compile(r"\[\d+ logical replication[^\]]*\] (?:ERROR|FATAL):  (.*)")
PASSING_ERROR = re.compile(
    r"terminating|due to user request|could not (connect|receive|send)|is active for PID|already active"
)
RETRIES_OF_A_STUCK_WORKER = 5

CAUGHT_UP = """
SELECT bool_or(received_lsn > %s)
  AND NOT EXISTS (SELECT FROM pg_subscription_rel WHERE srsubid = s.oid AND srsubstate <> 'r')
FROM pg_subscription s JOIN pg_stat_subscription w ON w.subid = s.oid AND w.relid IS NULL
WHERE s.subname = %s GROUP BY s.oid
"""


class Stuck(AssertionError):
    """The subscriber keeps failing with one error."""


class Diverged(AssertionError):
    """The subscriber has caught up, and differs."""


class Pair:
    def __init__(self, pub: Database, sub: Database, subscription: str, publication: str = "app") -> None:
        self.pub = pub
        self.sub = sub
        self.subscription = subscription
        self.publication = publication

    def both(self, script: str) -> None:
        """Run a script on each side, without replicating its DDL."""
        for database in (self.pub, self.sub):
            database.sql(f"SET ddlrepl.capture = off;\n{script}")

    def publish(self, scope: str = "FOR ALL TABLES", arguments: str = "") -> None:
        """Create the publication and start capture; `arguments` is for instance "roles => true"."""
        # 14 has no row filters, so a second publication would be refused.
        if self.pub.node.major < 15 and "share_events" not in arguments and self._has_publication():
            arguments = ", ".join(filter(None, [arguments, "share_events => true"]))
        self.pub.sql(
            f"""CREATE EXTENSION IF NOT EXISTS ddlrepl;
                CREATE PUBLICATION {self.publication} {scope};
                SELECT ddlrepl.publish('{self.publication}'{', ' + arguments if arguments else ''})"""
        )

    def _has_publication(self) -> bool:
        return self.pub.has("ddlrepl.listings") and bool(self.pub.value("SELECT count(*) FROM ddlrepl.publications"))

    def subscribe(self, options: str = "", owner: str = "postgres") -> None:
        """Create the subscription; `options` is the inside of its WITH clause."""
        if self.pub.node is self.sub.node:  # CREATE SUBSCRIPTION would wait for itself
            self.pub.query("SELECT pg_create_logical_replication_slot(%s, 'pgoutput')", self.subscription)
            options = ", ".join(filter(None, [options, "create_slot = false"]))
        self.sub.sql(
            f"""CREATE EXTENSION IF NOT EXISTS ddlrepl;
                SET ROLE {owner};
                CREATE SUBSCRIPTION {self.subscription} CONNECTION '{self.pub.dsn}' PUBLICATION {self.publication}
                {f'WITH ({options})' if options else ''}"""
        )

    def alter(self, action: str) -> None:
        self.sub.sql(f"ALTER SUBSCRIPTION {self.subscription} {action}")

    def disable(self) -> None:
        """Disable the subscription and wait until its workers have gone."""
        self.alter("DISABLE")
        self.sub.wait_for("SELECT count(pid) = 0 FROM pg_stat_subscription WHERE subname = %s", self.subscription)

    def enable(self) -> None:
        self.alter("ENABLE")

    def worker_pid(self) -> int:
        query = "SELECT pid FROM pg_stat_subscription WHERE subname = %s AND relid IS NULL AND received_lsn > '0/0'"
        return int(self.sub.wait_for(query, self.subscription))

    def catch_up(self, patient: bool = False, seconds: float = DEADLINE) -> None:
        """Wait until all that is committed has been applied. Unless `patient`, give up on an error that repeats."""
        log_position = self.sub.node.log_position()
        target = self.pub.value("SELECT pg_current_wal_insert_lsn()")

        def errors() -> list[str]:
            return [e for e in WORKER_ERROR.findall(self.sub.node.log(log_position)) if not PASSING_ERROR.search(e)]

        def arrived() -> bool:
            # An empty transaction moves the stream past the target, and wakes the worker.
            self.pub.query("SELECT txid_current()")
            if self.sub.value(CAUGHT_UP, target, self.subscription):
                return True
            for error, times in [] if patient else Counter(errors()).most_common(1):
                if times >= RETRIES_OF_A_STUCK_WORKER:
                    log = self.sub.node.log(log_position)
                    raise Stuck(log[log.rindex(error) :][:2000].split("] LOG:")[0].rsplit("\n", 1)[0])
            return False

        try:
            wait_until(arrived, f"subscription {self.subscription} to catch up", seconds)
        except TimeoutError as timeout:
            raise Stuck(f"{timeout}; last error: {''.join(errors()[-1:]) or 'none'}") from None

    def differences(self, *tables: str) -> list[str]:
        return differences(self.pub, self.sub, tables, roles=not tables and self._carries_roles())

    def _carries_roles(self) -> bool:
        query = "SELECT roles FROM ddlrepl.publications WHERE publication = %s"
        return self.pub.has("ddlrepl.publications") and bool(self.pub.value(query, self.publication))

    def converge(self, *tables: str, patient: bool = False, seconds: float = DEADLINE) -> None:
        """Catch up, then require the same schema, rows and published roles, or the same named tables."""
        self.catch_up(patient, seconds)
        if lines := self.differences(*tables):
            raise Diverged("\n".join(lines[:200]))

    def in_state(self, state: str, reason: str = "") -> SimpleNamespace:
        """Wait until ddlrepl.status shows that state, with `reason` in its error, and return the subscription's row."""

        def row() -> Optional[SimpleNamespace]:
            status = self.sub.status(self.subscription)
            return status if status and status.state == state and reason in (status.error or "") else None

        try:
            return wait_until(row, f"subscription {self.subscription} to be {state}", 30)
        except TimeoutError as timeout:
            raise TimeoutError(f"{timeout} with {reason!r}; it is {self.sub.status(self.subscription)}") from None

    def blocked(self, reason: str) -> SimpleNamespace:
        """Wait for a stop. `reason` is a part of its error, so that no other stop passes for the expected one."""
        return self.in_state("blocked", reason)

    def events(self) -> list[SimpleNamespace]:
        """The publisher's events, without bookkeeping."""
        return self.pub.records("SELECT * FROM ddlrepl.ddl_events WHERE command_tag <> 'DDLREPL' ORDER BY id")

    def outcomes(self) -> list[str]:
        """What became of those events on the subscriber."""
        return self.sub.column(
            "SELECT outcome FROM ddlrepl.replay_log WHERE command_tag <> 'DDLREPL' ORDER BY event_id"
        )
