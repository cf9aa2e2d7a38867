"""Switch over back and forth under pgbench and migrations, and lose nothing.

Most runs meet a fault first: the command is killed, the pair is crossed, the slot is lost, or the subscriber drifts.
After each run pg_dump and the rows must be the same on both sides, so a run that exits with 0 over a difference fails.
"""

import argparse
import itertools
import subprocess
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, closing, nullcontext, suppress
from random import Random, randrange

import psycopg2

from harness import Database, Lab, Pair, Workspace
from harness.lab import temporary_lab
from harness.programs import clean_environment

MIGRATIONS = [
    "CREATE TABLE m{n} AS SELECT g AS id, random() FROM generate_series(1, 50) g",
    "ALTER TABLE m{n} ADD PRIMARY KEY (id), ADD at timestamptz DEFAULT clock_timestamp()",
    "ALTER TABLE pgbench_tellers ADD c{n} int DEFAULT {n}",
    "CREATE INDEX CONCURRENTLY ON m{n} (at)",
    "ALTER TABLE pgbench_tellers DROP c{n}",
    "DROP TABLE m{n}",
]

WRITE = """
WITH entry AS (INSERT INTO ledger (large_object) VALUES (lo_from_bytea(0, 'x')) RETURNING id),
     hit AS (UPDATE hits SET n = n + 1)
INSERT INTO cache SELECT id FROM entry RETURNING id
"""

# Each change on the subscriber, with its cure there and its cure on the publisher.
DRIFTS = [
    ("UPDATE pgbench_accounts SET aid = -aid WHERE aid = {n}", "", "SELECT ddlrepl.resync('pgbench_accounts')"),
    ("DELETE FROM pgbench_tellers WHERE tid = 1 + {n} % 10", "", "SELECT ddlrepl.resync('pgbench_tellers')"),
    ("INSERT INTO ledger VALUES (-{n})", "DELETE FROM ledger WHERE id < 0", ""),
    ("INSERT INTO pgbench_history (delta) VALUES ({n})", "", "SELECT ddlrepl.resync('pgbench_history')"),
    ("DELETE FROM hits", "", "SELECT ddlrepl.resync('hits')"),
    ("DROP INDEX by_object", "CREATE INDEX by_object ON ledger (large_object)", ""),
    ("ALTER TABLE ledger ALTER large_object SET DEFAULT 1", "ALTER TABLE ledger ALTER large_object DROP DEFAULT", ""),
    ("REVOKE SELECT ON ledger FROM alice", "GRANT SELECT ON ledger TO alice", ""),
]
BY_HAND = "SELECT ddlrepl.bypass_fence(); SET ddlrepl.capture = off;"

SCHEMA = """
CREATE TABLE ledger (id serial PRIMARY KEY, large_object oid); CREATE INDEX by_object ON ledger (large_object);
GRANT SELECT ON ledger TO alice; CREATE UNLOGGED TABLE cache (id int); CREATE TABLE hits AS SELECT 0 AS n
"""

KEPT = "SELECT id FROM ledger JOIN cache USING (id) WHERE lo_get(large_object) = 'x' ORDER BY id"


class Application:
    """Clients that move to the other node whenever theirs is fenced. Any other error ends the run."""

    def __init__(self, nodes: list[Database]) -> None:
        self.nodes = nodes
        self.stop = threading.Event()
        self.acknowledged: list[int] = []
        self.migrations = 0
        self.may_migrate = threading.Lock()

    def run_statements(
        self,
        statements: Iterator[str],
        interval: float,
        on_result: Callable[[int], None],
        turn: AbstractContextManager[object] = nullcontext(),
    ) -> None:
        statement = next(statements)
        for node in itertools.cycle(self.nodes):
            with closing(psycopg2.connect(node.dsn)) as connection, suppress(psycopg2.errors.ReadOnlySqlTransaction):
                connection.autocommit = True
                cursor = connection.cursor()
                while not self.stop.wait(interval):
                    with turn:
                        cursor.execute(statement)
                    on_result(cursor.fetchone()[0] if cursor.description else 0)
                    statement = next(statements)
            if self.stop.is_set():
                return

    def write(self) -> None:
        self.run_statements(itertools.repeat(WRITE), 0.05, self.acknowledged.append)

    def migrate(self) -> None:
        def count(_: int) -> None:
            self.migrations += 1

        steps = (step.format(n=n) for n in itertools.count() for step in MIGRATIONS)
        self.run_statements(steps, 0.2, count, self.may_migrate)

    def pgbench(self) -> None:
        for node in itertools.cycle(self.nodes):
            if self.stop.is_set():
                return
            done = node.node.installation.run("pgbench", "-n", "-c2", "--rate=50", "-T2", node.dsn, check=False)
            assert done.returncode == 0 or "is fenced" in done.stderr, done.stderr
            self.stop.wait(0.1)


def command(pair: Pair, *arguments: str) -> list[str]:
    installation = max((pair.pub.node.installation, pair.sub.node.installation), key=lambda one: one.major)
    return [str(installation.program("ddlrepl")), *arguments, "--from", pair.pub.dsn, "--to", pair.sub.dsn]


def run(pair: Pair, *arguments: str, status: int = 0) -> str:
    done = subprocess.run(command(pair, *arguments), env=clean_environment(), capture_output=True, text=True)
    assert done.returncode == status, f"{arguments[0]} exits with {done.returncode}:\n{done.stdout}{done.stderr}"
    return done.stdout + done.stderr


class Faults:
    """Each method leaves the pair ready for a switchover, after one that must not have gone through."""

    def __init__(self, lab: Lab, application: Application, random: Random) -> None:
        self.application = application
        self.random = random
        self.other_shard = lab.link(lab.database(lab.node()))
        self.other_shard.publish()

    def none(self, pair: Pair) -> None:
        pass

    def kill(self, pair: Pair) -> None:
        """Kill a switchover a moment after one of its first lines, so that the short steps get their share."""
        arguments = command(pair, "switchover", "--reverse")
        with subprocess.Popen(
            arguments, env=clean_environment(), stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
        ) as process:
            assert process.stdout
            for _ in range(self.random.randrange(11)):
                process.stdout.readline()
            time.sleep(self.random.expovariate(100))
            process.kill()

    def crossed_pair(self, pair: Pair) -> None:
        """The other shard has a publication and a slot of the same names."""
        other, slot = self.other_shard.pub, slot_of(pair)
        other.query("SELECT pg_create_logical_replication_slot(%s, 'pgoutput')", slot)
        assert "does not follow" in run(Pair(other, pair.sub, "app"), "switchover", status=2)
        other.query("SELECT pg_drop_replication_slot(%s)", slot)

    def lost_slot(self, pair: Pair) -> None:
        """Migrations wait meanwhile, since mend needs schemas that agree."""
        slot = slot_of(pair)
        with self.application.may_migrate:
            pair.catch_up(patient=True)
            pair.disable()
            pair.pub.wait_for("SELECT NOT active FROM pg_replication_slots WHERE slot_name = %s", slot)
            pair.pub.query("SELECT pg_drop_replication_slot(%s)", slot)
            pair.pub.query("UPDATE pgbench_branches SET filler = %s", str(self.random.random()))
            if self.random.random() < 0.7:
                pair.pub.query("SELECT pg_create_logical_replication_slot(%s, 'pgoutput')", slot)
            pair.enable()
            options = ["--no-compare-rows"] * self.random.randrange(2)
            assert "ddlrepl mend" in run(pair, "switchover", "--reverse", "--timeout=5", *options, status=2)
            run(pair, "mend")

    def drift(self, pair: Pair) -> None:
        change, cure_here, cure_there = self.random.choice(DRIFTS)
        n = self.random.randrange(1, 100000)
        pair.sub.sql(f"{BY_HAND} BEGIN; LOCK hits, pgbench_tellers; {change.format(n=n)}; COMMIT")
        assert "the subscriber" in run(pair, "switchover", "--reverse", status=2)
        pair.sub.sql(BY_HAND + cure_here)
        pair.pub.sql(cure_there)


def slot_of(pair: Pair) -> str:
    return str(pair.sub.value("SELECT subslotname FROM pg_subscription"))


def require_same(pair: Pair, application: Application) -> None:
    """The harness compares the two while a fence that is not committed holds the application up."""
    with application.may_migrate, closing(psycopg2.connect(pair.pub.dsn)) as pause:
        pause.cursor().execute("SELECT ddlrepl.fence()")
        pair.converge(patient=True)


def switch_back_and_forth(lab: Lab, count: int, random: Random) -> str:
    pair = lab.link()
    pair.pub.node.installation.run("pgbench", "--initialize", "--quiet", pair.pub.dsn)
    pair.pub.sql(SCHEMA)
    run(pair, "clone", "--create", "--publication", "app")
    pair.subscription = "app"
    application = Application([pair.pub, pair.sub])
    faults = Faults(lab, application, random)
    met: Counter[str] = Counter()
    with ThreadPoolExecutor() as pool:
        clients = [pool.submit(client) for client in (application.write, application.migrate, application.pgbench)]
        try:
            for _ in range(count):
                fault = random.choice([faults.none, faults.kill, faults.crossed_pair, faults.lost_slot, faults.drift])
                met[fault.__name__.replace("_", " ")] += 1
                fault(pair)
                run(pair, "switchover", "--reverse")
                pair = Pair(pair.sub, pair.pub, "app")
                require_same(pair, application)
                if any(client.done() for client in clients):
                    break
        finally:
            application.stop.set()
        for client in clients:
            client.result()

    run(pair, "switchover", "--reverse")
    run(pair, "diff", "--data", "--unreplicated", "--no-wait")
    assert pair.sub.column(KEPT) == application.acknowledged, "an acknowledged write is lost, or another has appeared"
    balanced = (
        "SELECT (SELECT sum(abalance) FROM pgbench_accounts) = (SELECT coalesce(sum(delta), 0) FROM pgbench_history)"
    )
    assert pair.sub.value(balanced), "pgbench's accounts do not match its history"
    transactions = pair.sub.value("SELECT count(*) FROM pgbench_history")
    return (
        f"{count} switchovers lost none of {len(application.acknowledged)} acknowledged writes, "
        f"{transactions} transactions of pgbench and {application.migrations} migrations; faults: {dict(met)}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=200)
    parser.add_argument("--seed", type=int, default=randrange(10**6))
    arguments = parser.parse_args()
    print(f"seed {arguments.seed}", flush=True)
    with Workspace() as workspace, temporary_lab(workspace) as lab:
        print(switch_back_and_forth(lab, arguments.count, Random(arguments.seed)))


if __name__ == "__main__":
    main()
