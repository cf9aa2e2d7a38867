"""Running one seed, and judging how it ends."""

import subprocess
from contextlib import ExitStack
from enum import Enum
from typing import NamedTuple, Optional

from harness import Lab, Pair, Workspace
from harness.node import Node
from harness.pair import Stuck
from harness.programs import clean_environment

from ..workload import Workload
from .configuration import Configuration
from .oracle import STAND_INS, is_justified, unintended_differences
from .statements import KEEP_SCHEMAS_APART, MORE_CHANGES, SCHEMA


# A restored schema has no rows in its materialized views, and a first copy brings none.
REFRESH_VIEWS = "SELECT 'REFRESH MATERIALIZED VIEW ' || oid::regclass FROM pg_class WHERE relkind = 'm' \\gexec"


class Kind(Enum):
    CONVERGED = "converged"
    JUSTIFIED_STOP = "stopped, as the manual says"
    NEEDLESS_STOP = "stopped needlessly"
    HARM = "harmed the application"
    SILENT = "differed silently"
    BROKEN = "crashed or hung"

    @property
    def keeps_the_promise(self) -> bool:
        return self in (Kind.CONVERGED, Kind.JUSTIFIED_STOP, Kind.NEEDLESS_STOP)


class Verdict(NamedTuple):
    kind: Kind
    reason: str = ""
    details: str = ""


class Refused(Exception):
    """The ddlrepl command has exited with an error."""


class Servers:
    """Clusters that serve one trial after another, since starting them would take most of the time."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        sides = workspace.publisher_installation, workspace.subscriber_installation
        self.installations = {installation.major: installation for installation in sides}
        self._nodes: dict[tuple[int, int, bool], Node] = {}

    def lab(self, configuration: Configuration) -> Lab:
        keys = list(zip(range(2), configuration.majors, configuration.preload))
        for side, major, preload in set(keys) - set(self._nodes):
            self._nodes[side, major, preload] = self.workspace.node(
                self.installations[major], preload, wal_retrieve_retry_interval="20ms"
            )
        return Lab(self.workspace, self._nodes[keys[0]], self._nodes[keys[1]], configuration.preload[1])


class Trial:
    def __init__(self, lab: Lab, configuration: Configuration, seed: int) -> None:
        self.configuration = configuration
        self.pair = lab.link()
        self.workload = Workload(seed, more_changes=MORE_CHANGES)
        self._is_subscribed = False
        self._is_enabled = False

    def run(self, steps: int) -> Verdict:
        stop = self._run_until_stop(steps)
        if harm := self._harm():
            return Verdict(Kind.HARM, harm)
        if stop is not None:
            kind = Kind.JUSTIFIED_STOP if is_justified(stop, self.configuration) else Kind.NEEDLESS_STOP
            return Verdict(kind, stop.splitlines()[0], stop)
        lines = unintended_differences(self.pair, self.configuration)
        return Verdict(Kind.SILENT, "", "\n".join(lines)) if lines else Verdict(Kind.CONVERGED)

    def _run_until_stop(self, steps: int) -> Optional[str]:
        configuration = self.configuration
        self._prepare()
        cursor = self.pair.pub.connect()
        try:
            for step in range(steps):
                if step == configuration.starts_at:
                    self._subscribe()
                if step == configuration.switches_at:
                    self._switch_over()
                    cursor = self.pair.pub.connect()
                self._set_enabled(self._is_subscribed and step not in configuration.disabled_during)
                self.workload.step(cursor)
            self._catch_up()
        except Stuck as stuck:
            status = self.pair.sub.status(self.pair.subscription)
            if status is None or status.state == "streaming":
                raise
            return f"{status.error}\n{status.ddl_text}\n{stuck}"
        except Refused as refusal:
            # The comparison before a switchover finds what would otherwise have been a silent difference.
            return None if "than the publisher" in str(refusal) or "difference" in str(refusal) else str(refusal)
        return None

    def _note(self, text: str) -> None:
        self.workload.history.append(f"-- {text}")

    def _harm(self) -> Optional[str]:
        """An error that the application would not have got without ddlrepl, other than a documented refusal."""
        harmful = (
            "replica identity",
            "cannot update table",
            "cannot delete from table",
            "deadlock",
            "concurrently upd",
        )
        return next((error for error in self.workload.errors if any(text in error for text in harmful)), None)

    def _prepare(self) -> None:
        configuration, pair = self.configuration, self.pair
        pair.pub.sql(SCHEMA + KEEP_SCHEMAS_APART * configuration.is_partial)
        options = " WITH (publish_via_partition_root)" * configuration.via_root
        scope = {"all": "FOR ALL TABLES", "schemas": "", "tables in schema": "FOR TABLES IN SCHEMA public"}
        pair.publish(scope[configuration.scope] + options, "schemas => '{public}'" * (configuration.scope == "schemas"))
        on_subscriber = ["CREATE EXTENSION ddlrepl"]
        if configuration.rule:
            on_subscriber.append("SELECT ddlrepl.add_rule('{}', '{}')".format(*configuration.rule))
        for role, stand_in in STAND_INS.items() if configuration.maps_roles else []:
            on_subscriber.append(f"CREATE ROLE {stand_in}; SELECT ddlrepl.map_role('{role}', '{stand_in}')")
        if configuration.maps_roles:
            on_subscriber.append(
                f"REVOKE ALL ON SCHEMA public FROM alice; GRANT ALL ON SCHEMA public TO {STAND_INS['alice']}"
            )
        pair.sub.sql(";".join(on_subscriber))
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
            pair.subscribe(", ".join(filter(None, ["enabled = false", configuration.options])))
            pair.pub.sql(REFRESH_VIEWS)
        if configuration.is_partial:
            pair.sub.sql("CREATE SCHEMA IF NOT EXISTS other")

    def _restore_schema(self) -> None:
        pair = self.pair
        scope = "--exclude-schema=other" if self.configuration.is_partial else "--exclude-schema=none"
        options = ["--schema-only", "--no-publications", "--exclude-schema=ddlrepl", scope]
        dump = pair.sub.node.installation.run("pg_dump", *options, pair.pub.dsn).stdout
        for role, stand_in in STAND_INS.items() if self.configuration.maps_roles else []:
            dump = dump.replace(f" {role};", f" {stand_in};")
        pair.sub.psql(dump)  # The publisher's own event trigger fails here, for want of its function.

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
        while True:
            try:
                self.pair.catch_up(seconds=20)
                break
            except Stuck:
                if not self.configuration.rule or self.configuration.rule[0] != "stop" or not sub.query(approve):
                    raise
        sub.wait_for("SELECT count(*) FILTER (WHERE state <> 'failed') = 0 FROM ddlrepl.status WHERE kind = 'index'")
        if error := sub.value("SELECT error FROM ddlrepl.status WHERE kind = 'index'"):
            raise Refused(error)

    def _switch_over(self) -> None:
        self._catch_up()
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


def judge(servers: Servers, configuration: Configuration, seed: int, steps: int) -> Verdict:
    """The verdict's details hold all that is needed to run the trial by hand."""
    history: list[str] = []
    try:
        with ExitStack() as cleanup:
            lab = servers.lab(configuration)
            cleanup.callback(lab.close)
            trial = Trial(lab, configuration, seed)
            history = trial.workload.history
            verdict = trial.run(steps)
    except Exception as error:
        verdict = Verdict(Kind.BROKEN, type(error).__name__, str(error))
    return verdict._replace(details="\n".join([verdict.details, "", str(configuration), "", *history]))
