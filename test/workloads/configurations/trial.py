"""Running one seed, and judging how it ends."""

import subprocess
from collections import deque
from contextlib import ExitStack
from enum import Enum
from typing import Any, NamedTuple, Optional

from harness import Lab, Pair
from harness.pair import Stuck
from harness.programs import clean_environment

from ..workload import Workload
from .configuration import Configuration
from .neighbours import Neighbours
from .oracle import STAND_INS, is_justified, unintended_differences
from .servers import Servers, new_pair
from .statements import KEEP_SCHEMAS_APART, MORE_CHANGES, SECRET_CHANGES, UNSEEN_CHANGES, VAULT


# A restored schema has no rows in its materialized views, and a first copy brings none.
MATERIALIZED_VIEWS = "SELECT oid::regclass::text FROM pg_class WHERE relkind = 'm' ORDER BY oid"

# On 18, a restore numbers the name of a NOT NULL constraint if a table that was made LIKE this one has taken it first.
# A trial has to begin with equal schemas.
NOT_NULL_NAMES = """
SELECT conname, conrelid::regclass::text, attname FROM pg_constraint JOIN pg_attribute ON attrelid = conrelid
WHERE contype = 'n' AND attnum = conkey[1] AND connamespace::regnamespace::text IN ('public', 'other')
"""
NAME_NOT_NULL = """
UPDATE pg_constraint SET conname = %s FROM pg_attribute
WHERE contype = 'n' AND conrelid = to_regclass(%s) AND attrelid = conrelid AND attnum = conkey[1] AND attname = %s
"""

# With a generated column, PostgreSQL 18 lets no publication carry the updates of a table that has no key, or REPLICA
# IDENTITY FULL. ddlrepl says so to the author of the statement that makes a table of the first kind.
KEYLESS_ON_18 = "leaves out its generated columns"

# The server's decoding keeps the command IDs of catalog rows that were rolled back to a savepoint. If later DDL in that
# transaction reuses their places, no slot gets past it, whether or not ddlrepl is installed.
DECODING_FAULT = "unexpected duplicate for tablespace"


class Kind(Enum):
    CONVERGED = "converged"
    JUSTIFIED_STOP = "stopped, as the manual says"
    NEEDLESS_STOP = "stopped needlessly"
    SERVER_FAULT = "met a fault of the server's own"
    HARM = "harmed the application or a neighbour"
    LEAK = "sent a secret"
    SILENT = "differed silently"
    BROKEN = "crashed or hung"

    @property
    def keeps_the_promise(self) -> bool:
        return self in (Kind.CONVERGED, Kind.JUSTIFIED_STOP, Kind.NEEDLESS_STOP, Kind.SERVER_FAULT)


class Verdict(NamedTuple):
    kind: Kind
    reason: str = ""
    details: str = ""


class Broken(Exception):
    """The promise has been broken before the end. The first line of `text` is the reason."""

    def __init__(self, kind: Kind, text: str) -> None:
        self.verdict = Verdict(kind, text.partition("\n")[0], text)


class Refused(Exception):
    """The ddlrepl command has exited with an error."""


class Trial:
    def __init__(self, lab: Lab, configuration: Configuration, seed: int) -> None:
        self.configuration = configuration
        self.pair = new_pair(lab, f"seed{seed}")
        self.workload = Workload(seed, more_changes=MORE_CHANGES + SECRET_CHANGES * configuration.has_secret)
        self._neighbours: Optional[Neighbours] = None
        self._leak: Optional[str] = None
        self._notices: deque[str] = deque()
        self._is_subscribed = False
        self._is_enabled = False

    def run(self, steps: int) -> Verdict:
        try:
            stop = self._run_until_stop(steps)
            self._hear_neighbours()
        except Broken as broken:
            return broken.verdict
        if harm := self._harm():
            return Verdict(Kind.HARM, harm)
        if stop is None and (lines := unintended_differences(self.pair, self.configuration)):
            return Verdict(Kind.SILENT, "", "\n".join(lines))
        if self._leak:
            return Verdict(Kind.LEAK, "", f"{self._leak}\n{stop or ''}")
        if stop is not None:
            kind = Kind.JUSTIFIED_STOP if is_justified(stop, self.configuration) else Kind.NEEDLESS_STOP
            return Verdict(kind, stop.splitlines()[0], stop)
        return Verdict(Kind.CONVERGED)

    def close(self) -> None:
        self.pair.pub.close()
        self.pair.sub.close()

    def _connect(self) -> Any:
        cursor = self.pair.pub.connect()
        cursor.connection.notices = self._notices
        return self._neighbours.watch(cursor) if self._neighbours else cursor

    def _run_until_stop(self, steps: int) -> Optional[str]:
        configuration = self.configuration
        self._prepare()
        cursor = self._connect()
        try:
            for step in range(steps):
                if step == configuration.starts_at:
                    self._subscribe()
                if step == configuration.switches_at:
                    self._switch_over()
                    cursor = self._connect()
                self._set_enabled(self._is_subscribed and step not in configuration.disabled_during)
                if step == configuration.unseen_at:
                    self._note("in a new session")
                    self.workload.run_one_of(self._connect(), UNSEEN_CHANGES)
                self.workload.step(cursor)
            cursor.execute("SELECT ddlrepl.send_probe()")  # What no session has seen goes with the next event.
            self._catch_up()
        except Stuck as stuck:
            status = self.pair.sub.status(self.pair.subscription)
            if status is None or status.state == "streaming":
                raise
            return f"{status.error}\n{status.ddl_text}\n{stuck}"
        except Refused as refusal:
            # The comparison before a switchover finds what would otherwise have been a silent difference.
            if "than the publisher" in str(refusal) or "difference" in str(refusal):
                if lines := unintended_differences(self.pair, configuration):
                    raise Broken(Kind.SILENT, "\n" + "\n".join(lines)) from None
            return str(refusal)
        return None

    def _hear_neighbours(self) -> None:
        """They leave before a switchover, which would leave them behind."""
        neighbours, self._neighbours = self._neighbours, None
        if neighbours is None:
            return
        if harm := neighbours.harm():
            raise Broken(Kind.HARM, harm)
        self._leak = neighbours.leak()
        neighbours.leave()

    def _note(self, text: str) -> None:
        self.workload.history.append(f"-- {text}")

    def _harm(self) -> Optional[str]:
        """An error that the application would not have got without ddlrepl, other than a documented refusal."""
        harmful = ["deadlock", "concurrently upd"]
        if not self._has_table_that_18_cannot_publish():
            harmful += ["replica identity", "cannot update table", "cannot delete from table"]
        return next((error for error in self.workload.errors if any(text in error for text in harmful)), None)

    def _has_table_that_18_cannot_publish(self) -> bool:
        ran = "".join(statement for statement in self.workload.history if "-- fails" not in statement)
        is_chosen = self.pair.pub.node.major >= 18 and "IDENTITY FULL" in ran and ") STORED" in ran
        return is_chosen or any(KEYLESS_ON_18 in notice for notice in self._notices)

    def _prepare(self) -> None:
        configuration, pair = self.configuration, self.pair
        options = " WITH (publish_via_partition_root)" * configuration.via_root
        scope = {"all": "FOR ALL TABLES", "schemas": "", "tables in schema": "FOR TABLES IN SCHEMA public"}
        arguments = ", schemas => '{public}'" * (configuration.scope == "schemas")
        pair.pub.query(
            f"""{KEEP_SCHEMAS_APART * configuration.is_partial}
                CREATE PUBLICATION {pair.publication} {scope[configuration.scope]}{options};
                SELECT ddlrepl.publish('{pair.publication}'{arguments});
                {VAULT * configuration.has_secret}"""
        )
        self._neighbours = Neighbours(pair, configuration.has_secret)
        on_subscriber = []
        if configuration.rule:
            on_subscriber.append("SELECT ddlrepl.add_rule('{}', '{}')".format(*configuration.rule))
        for role, stand_in in STAND_INS.items() if configuration.maps_roles else []:
            on_subscriber.append(f"CREATE ROLE {stand_in}; SELECT ddlrepl.map_role('{role}', '{stand_in}')")
        if configuration.maps_roles:
            on_subscriber.append(
                f"REVOKE ALL ON SCHEMA public FROM alice; GRANT ALL ON SCHEMA public TO {STAND_INS['alice']}"
            )
        if on_subscriber:
            pair.sub.query(";".join(on_subscriber))
        background = {"ddlrepl.index_builds": "background"} if configuration.builds_in_background else {}
        for side, settings in zip((pair.pub, pair.sub), configuration.settings):
            for name, value in (settings | background).items():
                side.node.admin.query(f"ALTER DATABASE {side.name} SET {name} = %s", value)

    def _subscribe(self) -> None:
        configuration, pair = self.configuration, self.pair
        self._note(configuration.start)
        self._is_subscribed = True
        if configuration.start == "clone":
            self._command("clone", "--publication", pair.publication, "--subscription", pair.subscription)
            self._is_enabled = True
        else:
            self._restore_schema()
            options = ", ".join(filter(None, ["enabled = false", configuration.options]))
            pair.sub.query(
                f"CREATE SUBSCRIPTION {pair.subscription} CONNECTION '{pair.pub.dsn}' "
                f"PUBLICATION {pair.publication} WITH ({options})"
            )
            for view in pair.pub.column(MATERIALIZED_VIEWS):
                self._connect().execute(f"REFRESH MATERIALIZED VIEW {view}")
        if configuration.is_partial:
            pair.sub.query("CREATE SCHEMA IF NOT EXISTS other")

    def _restore_schema(self) -> None:
        pair = self.pair
        scope = "--exclude-schema=other|vault" if self.configuration.is_partial else "--exclude-schema=none"
        options = ["--schema-only", "--no-publications", "--exclude-schema=ddlrepl", scope]
        dump = pair.sub.node.installation.run("pg_dump", *options, pair.pub.dsn).stdout
        for role, stand_in in STAND_INS.items() if self.configuration.maps_roles else []:
            dump = dump.replace(f" {role};", f" {stand_in};")
        pair.sub.psql(dump)  # The publisher's own event trigger fails here, for want of its function.
        for name, table, column in pair.pub.query(NOT_NULL_NAMES):
            pair.sub.query(NAME_NOT_NULL, name, table, column)

    def _set_enabled(self, enabled: bool) -> None:
        if enabled != self._is_enabled:
            self._note("enabled" if enabled else "disabled")
            self.pair.sub.query(f"ALTER SUBSCRIPTION {self.pair.subscription} {'ENABLE' if enabled else 'DISABLE'}")
        self._is_enabled = enabled

    def _catch_up(self) -> None:
        """The DBA approves whatever a rule that stops has held up."""
        self._set_enabled(True)
        sub = self.pair.sub
        approve = "SELECT ddlrepl.approve(event_id, origin) FROM ddlrepl.status WHERE rule IS NOT NULL"
        patient = False
        while True:
            try:
                self.pair.catch_up(patient, seconds=5 if patient else 20)
                break
            except Stuck:
                if self.configuration.rule and self.configuration.rule[0] == "stop" and sub.query(approve):
                    continue
                if patient or not sub.value("SELECT count(*) FROM pg_subscription_rel WHERE srsubstate <> 'r'"):
                    raise
                patient = True  # A copy fails again and again until the stream has brought its table's new name.
        sub.wait_for("SELECT count(*) FILTER (WHERE state <> 'failed') = 0 FROM ddlrepl.status WHERE kind = 'index'")
        if error := sub.value("SELECT error FROM ddlrepl.status WHERE kind = 'index'"):
            raise Refused(error)

    def _switch_over(self) -> None:
        self._catch_up()
        self._hear_neighbours()
        self._note("switchover")
        self._command("switchover", "--reverse", "--timeout=20")
        self.pair = Pair(self.pair.sub, self.pair.pub, self.pair.subscription)
        if self.configuration.maps_roles:
            self.workload.rename = STAND_INS

    def _command(self, *arguments: str) -> None:
        pair = self.pair
        program = max((pair.pub.node, pair.sub.node), key=lambda node: node.major).installation.program("ddlrepl")
        command = [str(program), *arguments, "--from", pair.pub.dsn, "--to", pair.sub.dsn]
        done = subprocess.run(command, env=clean_environment(), capture_output=True, text=True)
        if done.returncode != 0:
            raise Refused(done.stderr[done.stderr.find("error: ") :])
        if "is not populated" in done.stderr:  # Each query of that view fails, so it counts as a stop.
            raise Refused("the clone has warned of a materialized view that it could not fill")


def judge(servers: Servers, configuration: Configuration, seed: int, steps: int) -> Verdict:
    """The verdict's details hold all that is needed to run the trial by hand, and the servers' logs."""
    history: list[str] = []
    logs: list[str] = []
    try:
        with ExitStack() as cleanup:
            lab = servers.lab(configuration)
            cleanup.callback(lab.close)
            trial = Trial(lab, configuration, seed)
            cleanup.callback(trial.close)
            history = trial.workload.history
            cleanup.callback(lambda: logs.extend(lab.logs().values()))
            verdict = trial.run(steps)
    except Exception as error:
        verdict = Verdict(Kind.BROKEN, type(error).__name__, str(error))
    if verdict.kind not in (Kind.CONVERGED, Kind.SILENT, Kind.LEAK) and any(DECODING_FAULT in log for log in logs):
        verdict = Verdict(Kind.SERVER_FAULT, DECODING_FAULT, verdict.details)
    return verdict._replace(details="\n".join([verdict.details, "", str(configuration), "", *history, "", *logs]))
