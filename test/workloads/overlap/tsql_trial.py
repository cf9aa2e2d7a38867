"""Judging schedules of T-SQL sessions, on Babelfish servers."""

import itertools

from harness import BabelfishPair, Database, Installation, Lab, Tds, Workspace
from harness.babelfish import start_babelfish

from .clients import DEADLOCK_TIMEOUT, TsqlClient, run
from .schedule import SESSIONS, TSQL, Schedule, Step
from .sessions import History, Sessions
from .trial import LIBRARY, STATE, Kind, Trial, Verdict

PRINCIPALS = "CREATE ROLE Readers CREATE ROLE Writers"

# What Babelfish's own catalogs say about the objects of one run.
TSQL_STATE = """
SELECT lib.state(ARRAY['master_a' || suffix, 'master_b' || suffix]::name[]) FROM (SELECT %s::text) _ (suffix)
UNION ALL
SELECT line FROM (
  SELECT concat_ws(' ', 'source', nspname, funcname, orig_name, definition) FROM sys.babelfish_function_ext
  WHERE nspname <> 'sys'
  UNION ALL SELECT concat_ws(' ', 'source', schema_name, object_name, definition) FROM sys.babelfish_view_def
  UNION ALL SELECT concat_ws(' ', 'property', schema_name, major_name, minor_name, orig_name)
  FROM sys.babelfish_extended_properties
  UNION ALL SELECT concat_ws(' ', 'permission', schema_name, object_name, permission, grantee)
  FROM sys.babelfish_schema_permissions
  UNION ALL SELECT concat_ws(' ', 'trigger', tgrelid::regclass, tgname, tgfoid::regproc, tgenabled)
  FROM pg_trigger WHERE NOT tgisinternal
  UNION ALL SELECT concat_ws(' ', 'membership', roleid::regrole, member::regrole) FROM pg_auth_members
) lines (line) WHERE strpos(line COLLATE "C", %s) > 0
"""


class TsqlTrial(Trial):
    """T-SQL cannot drop a schema with all that is in it, so each run has new objects, whose names have a suffix."""

    language = TSQL
    _ways_of_caching = (False,)

    def __init__(self, workspace: Workspace, babelfish: Installation, route: str, checks_publisher: bool) -> None:
        self._babelfish, self._route, self._checks_publisher = babelfish, route, checks_publisher
        self._suffixes = (f"_r{number:06}" for number in itertools.count())
        super().__init__(workspace, preload=True, streaming="off")

    def _start_clusters(self) -> None:
        unused = self._workspace.node(self._babelfish, start=False)
        lab = Lab(self._workspace, unused, unused, preload=True)
        self._pair = pair = BabelfishPair(lab, self._babelfish)
        self._subscriber, self._schedules = pair.sub.node, 0
        servers = {pair.pub: pair.pub_tds}
        if self._checks_publisher:
            self._reference, servers[self._reference] = start_babelfish(lab, self._babelfish)
        for database in (*servers, pair.sub):
            database.query(LIBRARY.format(0) + STATE)
        pair.start(route=self._route)
        self._nodes = [unused, pair.sub.node, *(database.node for database in servers)]
        self._clients = {database: self._connect(database, tds) for database, tds in servers.items()}
        self._sessions = {database: Sessions(database, clients) for database, clients in self._clients.items()}

    @staticmethod
    def _connect(database: Database, tds: Tds) -> list[TsqlClient]:
        database.query(f"ALTER DATABASE {database.name} SET deadlock_timeout = '{DEADLOCK_TIMEOUT}'")
        clients = [TsqlClient(tds) for _ in range(SESSIONS)]
        run(clients[0], PRINCIPALS)
        return clients

    def _replace_databases(self) -> None:
        self.close()
        self._start_clusters()

    def _run(self, database: Database, schedule: Schedule, steps: list[Step], fresh_caches: bool = False) -> History:
        self._suffix = next(self._suffixes)
        for client in self._clients[database]:
            client.suffix = self._suffix
        for statement in schedule.set_up:
            run(self._clients[database][0], statement)
        return self._sessions[database].run(steps)

    def _state(self, database: Database) -> list[str]:
        lines = database.column(TSQL_STATE, self._suffix, self._suffix)
        return sorted(line.replace(self._suffix, "$") for line in lines)

    def _check_publisher(self, schedule: Schedule, history: History, state: list[str]) -> Verdict:
        return super()._check_publisher(schedule, history, state) if self._checks_publisher else Verdict(Kind.CONVERGED)
