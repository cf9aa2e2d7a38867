"""Switch over back and forth under pgbench and migrations, kill the command in a third of the runs, lose nothing."""

import argparse
import itertools
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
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
WITH entry AS (INSERT INTO ledger (large_object) VALUES (lo_from_bytea(0, 'x')) RETURNING id)
INSERT INTO cache SELECT id FROM entry RETURNING id
"""

KEPT = "SELECT id FROM ledger JOIN cache USING (id) WHERE lo_get(large_object) = 'x' ORDER BY id"


class Application:
    """Clients that move to the other node whenever theirs is fenced. Any other error ends the run."""

    def __init__(self, nodes: list[Database]) -> None:
        self.nodes = nodes
        self.stop = threading.Event()
        self.acknowledged: list[int] = []
        self.migrations = 0

    def run_statements(self, statements: Iterator[str], interval: float, on_result: Callable[[int], None]) -> None:
        statement = next(statements)
        for node in itertools.cycle(self.nodes):
            with closing(psycopg2.connect(node.dsn)) as connection, suppress(psycopg2.errors.ReadOnlySqlTransaction):
                connection.autocommit = True
                cursor = connection.cursor()
                while not self.stop.wait(interval):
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

        self.run_statements((step.format(n=n) for n in itertools.count() for step in MIGRATIONS), 0.2, count)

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


def run(pair: Pair, *arguments: str) -> str:
    done = subprocess.run(command(pair, *arguments), env=clean_environment(), capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def kill_at_random(pair: Pair, random: Random) -> None:
    """Kill a switchover a moment after one of its first lines, so that the short steps get their share."""
    arguments = command(pair, "switchover", "--reverse")
    with subprocess.Popen(
        arguments, env=clean_environment(), stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as process:
        assert process.stdout
        for _ in range(random.randrange(10)):
            process.stdout.readline()
        time.sleep(random.expovariate(100))
        process.kill()


def switch_back_and_forth(lab: Lab, count: int, random: Random) -> str:
    pair = lab.link()
    pair.pub.node.installation.run("pgbench", "--initialize", "--quiet", pair.pub.dsn)
    pair.pub.sql("CREATE TABLE ledger (id serial PRIMARY KEY, large_object oid); CREATE UNLOGGED TABLE cache (id int)")
    run(pair, "clone", "--create", "--publication", "app")
    pair.sub.sql("SELECT ddlrepl.fence()")
    application = Application([pair.pub, pair.sub])
    with ThreadPoolExecutor() as pool:
        clients = [pool.submit(client) for client in (application.write, application.migrate, application.pgbench)]
        try:
            for number in range(count):
                if number % 3 == 1:
                    kill_at_random(pair, random)
                run(pair, "switchover", "--reverse")
                pair = Pair(pair.sub, pair.pub, "app")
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
        f"{transactions} transactions of pgbench and {application.migrations} migrations"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=100)
    parser.add_argument("--seed", type=int, default=randrange(10**6))
    arguments = parser.parse_args()
    print(f"seed {arguments.seed}", flush=True)
    with Workspace() as workspace, temporary_lab(workspace) as lab:
        print(switch_back_and_forth(lab, arguments.count, Random(arguments.seed)))


if __name__ == "__main__":
    main()
