"""Moving a whole server there and back, while its clients go on through PgBouncer."""

import itertools
import json
import re
import statistics
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import Optional

import psycopg2

from harness import Database, Node
from harness.pgbouncer import NEEDS_PGBOUNCER, PGBOUNCER, PgBouncer, pgbouncer
from harness.programs import clean_environment

from .bench import PATIENCE, Bench, show

DATABASES = [f"app{number}" for number in range(5)]
TRANSACTIONS_PER_SECOND = 40  # in each database

MIGRATIONS = [
    "CREATE TABLE m{n} AS SELECT g AS id, random() FROM generate_series(1, 50) g",
    "ALTER TABLE m{n} ADD PRIMARY KEY (id), ADD at timestamptz DEFAULT clock_timestamp()",
    "ALTER TABLE pgbench_tellers ADD c{n} int DEFAULT {n}",
    "CREATE INDEX ON m{n} (at)",
    "ALTER TABLE pgbench_tellers DROP c{n}",
    "DROP TABLE m{n}",
]

# The harness has shortened these.
DEFAULTS = {"wal_writer_delay": "200ms", "wal_writer_flush_after": "1MB", "wal_retrieve_retry_interval": "5s"}

BALANCED = "SELECT (SELECT sum(abalance) FROM pgbench_accounts) = (SELECT sum(delta) FROM pgbench_history)"


class Clients:
    """Any error ends them. pgbench runs a few seconds at a time, because a signal would lose the end of its log."""

    def __init__(self, node: Node, pooler: PgBouncer, logs: Path) -> None:
        self.installation = node.installation
        self.pooler = pooler
        self.logs = logs
        self.stop = threading.Event()
        self.migrations = 0

    def pgbench(self, database: str) -> int:
        """Returns how many transactions were acknowledged."""
        acknowledged = 0
        load = [
            "-n",
            "-c2",
            f"--rate={TRANSACTIONS_PER_SECOND}",
            "-T5",
            "--log",
            f"--log-prefix={self.logs}/{database}",
        ]
        while not self.stop.is_set():
            report = self.installation.run("pgbench", *load, self.pooler.dsn(database)).stdout
            acknowledged += int(re.findall(r"actually processed: (\d+)", report)[0])
        return acknowledged

    def migrate(self, database: str) -> None:
        with closing(psycopg2.connect(self.pooler.dsn(database))) as connection:
            connection.autocommit = True
            for statement in (step.format(n=n) for n in itertools.count() for step in MIGRATIONS):
                if self.stop.wait(1):
                    return
                connection.cursor().execute(statement)
                self.migrations += 1

    def longest_transaction(self) -> float:
        """In seconds, from the moment for which it was scheduled."""
        return max(int(line.split()[2]) for log in self.logs.iterdir() for line in log.read_text().splitlines()) / 1e6


def command(source: Node, target: Node, *arguments: str, environment: Optional[dict[str, str]] = None) -> str:
    installation = max(source.installation, target.installation, key=lambda one: one.major)
    ends = ["--all-databases", "--from", source.admin.dsn, "--to", target.admin.dsn]
    return installation.run("ddlrepl", *arguments, *ends, env=clean_environment() | (environment or {})).stdout


def whole_server(bench: Bench) -> None:
    """Five databases there and back in each round, under pgbench and migrations through PgBouncer."""
    if not PGBOUNCER:
        return show("whole server", f"skipped: {NEEDS_PGBOUNCER}")
    with bench.lab() as lab:
        old, new = (lab.node(node.installation, True, **DEFAULTS) for node in (lab.publisher, lab.subscriber))
        for name in DATABASES:
            old.installation.run("pgbench", "-i", "-q", "-s", bench.size(5), lab.database(old, name=name).dsn)
        command(old, new, "clone", "--create", "--publication=upgrade", "--jobs=2")
        pauses = []
        with pgbouncer(lab, old) as pooler, ThreadPoolExecutor(2 * len(DATABASES)) as pool:
            clients = Clients(old, pooler, lab.workspace.folder())
            writers = {name: pool.submit(clients.pgbench, name) for name in DATABASES}
            migrators = [pool.submit(clients.migrate, name) for name in DATABASES]
            try:
                for source, target in [(old, new), (new, old)] * bench.rounds:
                    options = ["--reverse", "--json", f"--timeout={PATIENCE:.0f}", *pooler.options]
                    result = command(source, target, "switchover", *options, environment=pooler.environment)
                    pauses.append(json.loads(result)["paused_ms"] / 1000)
            finally:
                clients.stop.set()
            acknowledged = {name: writer.result() for name, writer in writers.items()}
            for migrator in migrators:
                migrator.result()
        command(old, new, "diff", "--data")
        for name, count in acknowledged.items():
            database = Database(old, name)
            assert database.value("SELECT count(*) FROM pgbench_history") == count, f"{name} has lost or gained a write"
            assert database.value(BALANCED), f"the accounts of {name} do not match its history"
            database.close()
        show(f"{old.major} to {new.major} and back: switchovers", str(len(pauses)))
        show(
            "transactions and migrations, none failed or lost", f"{sum(acknowledged.values())} and {clients.migrations}"
        )
        show("pause", f"{statistics.median(pauses):.3f} s; longest {max(pauses):.3f} s")
        show("longest transaction", f"{clients.longest_transaction():.3f} s")
