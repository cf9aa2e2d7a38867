"""A subscriber as a managed service gives it, and the `ddlrepl follow` that feeds it."""

import re
import signal
import subprocess
from typing import Optional

from .database import Database
from .lab import Lab
from .pair import Pair, Stuck
from .programs import clean_environment
from .snapshot import differences
from .waiting import DEADLINE, wait_until

# The subscriber's role. It is no superuser, and stands in for the publisher's postgres.
ADMIN = "admin"

KEYED = "CREATE TABLE t (id serial PRIMARY KEY, v int); INSERT INTO t (v) VALUES (1)"

MANAGED_ROLE = f"""
CREATE ROLE {ADMIN} LOGIN CREATEDB CREATEROLE;
GRANT alice, bob TO {ADMIN} WITH ADMIN OPTION;
GRANT SET ON PARAMETER session_replication_role TO {ADMIN}
"""


def _comparable(dump: list[str]) -> list[str]:
    """Without the extension, and with the publisher's name for the subscriber's role."""
    dump = [line for line in dump if not re.match("(CREATE|COMMENT ON) EXTENSION (IF NOT EXISTS )?ddlrepl ", line)]
    dump = [re.sub(rf"\b{ADMIN}\b", "postgres", line) for line in dump]
    roles = re.compile(r"(^CREATE POLICY .*? TO )(\w+(?:, \w+)+)")  # They are in the order of their names.
    return [roles.sub(lambda found: found[1] + ", ".join(sorted(found[2].split(", "))), line) for line in dump]


class FollowedPair(Pair):
    """`pub` and `sub` are still read as postgres. `close` stops the command."""

    def __init__(self, lab: Lab, pub: Optional[Database] = None, sub: Optional[Database] = None) -> None:
        link = lab.link(pub, sub)
        super().__init__(link.pub, link.sub, link.subscription)
        self.process: Optional[subprocess.Popen[bytes]] = None
        self.options: tuple[str, ...] = ()
        self.target = self.sub.dsn.replace("user=postgres", f"user={ADMIN}")
        self._log = lab.workspace.folder() / "follow.log"
        self._log.touch()
        if not self.sub.value("SELECT to_regrole(%s)", ADMIN):
            self.sub.sql(MANAGED_ROLE)
        self.sub.sql(f"ALTER DATABASE {self.sub.name} OWNER TO {ADMIN}")
        self._lab = lab
        self._others: list[FollowedPair] = []

    def another(self, pub: Optional[Database] = None, sub: Optional[Database] = None) -> "FollowedPair":
        """A second pair, which is closed with this one."""
        self._others.append(FollowedPair(self._lab, pub, sub))
        return self._others[-1]

    def close(self) -> None:
        for pair in [self, *self._others]:
            pair.kill()

    def command(self, *options: str) -> list[str]:
        installation = max(self.pub.node.installation, self.sub.node.installation, key=lambda one: one.major)
        words = [str(installation.program("ddlrepl")), "follow", "--from", self.pub.dsn, "--to", self.target]
        names = ["--publication", self.publication, "--subscription", self.subscription]
        return [*words, *names, f"--map-role=postgres={ADMIN}", *options]

    def start(
        self, *options: str, before: str = "", scope: str = "FOR ALL TABLES", arguments: str = ""
    ) -> "FollowedPair":
        """Run `before` on the publisher, publish it, start the command with these options, and catch up."""
        self.pub.sql(before)
        self.publish(scope, arguments)
        self.options = options
        self.enable()
        self.catch_up()
        return self

    def enable(self) -> None:
        with self._log.open("ab") as log:
            self.process = subprocess.Popen(
                self.command(*self.options), env=clean_environment(), stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )

    def disable(self) -> None:
        assert self.process
        self.process.send_signal(signal.SIGTERM)
        assert self.exit_status() == 0, self.output()

    def kill(self) -> None:
        if self.process:
            self.process.kill()
            self.process.wait()

    def exit_status(self) -> int:
        assert self.process
        return self.process.wait(DEADLINE)

    def output(self) -> str:
        """All that the command has printed, over all its runs."""
        return self._log.read_text(errors="replace")

    def worker_pid(self) -> int:
        return int(self.sub.wait_for("SELECT pid FROM ddlrepl.follower_sessions WHERE applies"))

    def catch_up(self, patient: bool = False, seconds: float = DEADLINE) -> None:
        target = self.pub.value("SELECT pg_logical_emit_message(true, 'test', '')")
        query = "SELECT position > %s AND state = 'streaming' AS has_arrived, * FROM ddlrepl.status WHERE name = %s"

        def arrived() -> bool:
            if self.process and self.process.poll() is not None:
                raise Stuck(f"ddlrepl follow has ended with {self.process.returncode}:\n{self.output()[-2000:]}")
            for status in self.sub.records(query, target, self.subscription) if self.sub.has("ddlrepl.status") else []:
                if status.state == "blocked" and not patient:
                    raise Stuck(f"{status.error}\n{status.hint}\n{status.ddl_text}")
                return bool(status.has_arrived)
            return False

        try:
            wait_until(arrived, f"follower {self.subscription} to catch up", seconds)
        except TimeoutError as timeout:
            raise Stuck(f"{timeout}:\n{self.output()[-2000:]}") from None

    def differences(self, *tables: str) -> list[str]:
        return differences(self.pub, self.sub, tables, adjust=_comparable)
