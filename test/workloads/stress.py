"""Clients run random DDL and DML while servers crash, workers are killed and statements are cancelled.

The statements include those that send rows again, and the subscriber builds indexes in the background.
The seed fixes the faults and the clients' choices; how the clients interleave is up to the machine.
"""

import argparse
import os
import signal
import sys
import threading
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from random import Random, randrange

import psycopg2

from harness import Database, Lab, Pair, Workspace, wait_until
from harness.lab import temporary_lab

from .workload import SET_UP, Workload

WORKER = "SELECT min(pid) FROM pg_stat_subscription"
SENDER = "SELECT min(pid) FROM pg_stat_replication"
BUSY_CLIENT = """SELECT min(pid) FROM pg_stat_activity
                 WHERE application_name = 'stress client' AND state = 'active' AND query ~ '^(CREATE|ALTER|DROP|DO)'"""


def accepts_connections(database: Database) -> bool:
    with suppress(psycopg2.OperationalError):
        return bool(database.value("SELECT true"))
    return False


def send(database: Database, query: str, number: signal.Signals) -> None:
    """Signal the process that `query` names, once there is one."""

    def delivered() -> bool:
        if pid := database.value(query):
            with suppress(ProcessLookupError):
                os.kill(pid, number)
                return True
        return False

    since = database.node.log_position()
    wait_until(delivered, query)
    if number == signal.SIGKILL:  # the server restarts by itself
        wait_until(lambda: "ready to accept connections" in database.node.log(since), "the end of crash recovery")


def faults_of(pair: Pair) -> dict[str, Callable[[], None]]:
    return {
        "publisher stopped": partial(pair.pub.node.restart, "immediate"),
        "subscriber stopped": partial(pair.sub.node.restart, "immediate"),
        "apply worker terminated": partial(send, pair.sub, WORKER, signal.SIGTERM),
        "apply worker cancelled": partial(send, pair.sub, WORKER, signal.SIGINT),
        "apply worker killed": partial(send, pair.sub, WORKER, signal.SIGKILL),
        "walsender terminated": partial(send, pair.pub, SENDER, signal.SIGTERM),
        "walsender killed": partial(send, pair.pub, SENDER, signal.SIGKILL),
        "statement cancelled": partial(send, pair.pub, BUSY_CLIENT, signal.SIGINT),
    }


def client(database: Database, workload: Workload, stop: threading.Event) -> None:
    while not stop.is_set():
        wait_until(partial(accepts_connections, database), "the publisher")
        try:
            cursor = database.connect()
            cursor.execute("SET application_name = 'stress client'")
            while not stop.is_set():
                workload.step(cursor)
                workload.history.clear()
        except psycopg2.Error as error:
            # Concurrent DDL makes the server itself raise these.
            races = ("concurrently", "cache lookup failed", "could not open relation", "could not find")
            if error.pgcode == "XX000" and not any(race in str(error) for race in races):
                raise
        finally:
            database.close()


def stress(lab: Lab, seed: int, faults: int, clients: int = 3, streaming: bool = False) -> Counter[str]:
    """Returns how often each fault was injected; raises unless the promise held."""
    random = Random(seed)
    publisher = lab.node(deadlock_timeout="50ms", logical_decoding_work_mem="64kB")
    subscriber = lab.node(lab.subscriber.installation, True, **{"ddlrepl.index_builds": "background"})
    pair = lab.pair(pub=lab.database(publisher), sub=lab.database(subscriber), options=f"streaming = {streaming}")
    pair.pub.sql(SET_UP)
    workloads = [Workload(random.randrange(2**32), prefix=f"c{number}_") for number in range(clients)]
    available, injected, stop = faults_of(pair), Counter[str](), threading.Event()

    def progress() -> int:
        return sum(workload.counts["ran"] for workload in workloads)

    with ThreadPoolExecutor(clients) as pool:
        running = [pool.submit(client, Database(publisher, pair.pub.name), workload, stop) for workload in workloads]
        try:
            while injected.total() < faults and not any(future.done() for future in running):
                goal = progress() + random.randint(5, 80)
                wait_until(lambda: progress() >= goal, "the clients to make progress")
                name = random.choice(sorted(available))
                available[name]()
                injected[name] += 1
                if injected.total() % 10 == 0:  # so that faults meet new events, and a stop shows early
                    pair.catch_up(seconds=600)
        finally:
            stop.set()
        for future in running:
            future.result()

    pair.catch_up(seconds=600)
    pair.sub.wait_for("SELECT count(*) = 0 FROM ddlrepl.status WHERE kind = 'index'", seconds=600)
    pair.converge()
    assert (
        pair.sub.column(
            "SELECT indexrelid::regclass FROM pg_index JOIN pg_class c ON c.oid = indexrelid "
            "WHERE NOT indisvalid AND relkind = 'i'"
        )
        == []
    )
    sent = pair.pub.query("SELECT id, 'applied' FROM ddlrepl.ddl_events ORDER BY id")
    assert sent and sent == pair.sub.query("SELECT event_id, outcome FROM ddlrepl.replay_log ORDER BY event_id")
    trouble = [line for node in (publisher, subscriber) for line in node.new_trouble() if "by signal 9" not in line]
    assert not trouble, trouble
    return injected + Counter({"events": len(sent)})


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=randrange(10**6), help="default: random")
    parser.add_argument("--faults", type=int, default=200)
    parser.add_argument("--clients", type=int, default=3)
    parser.add_argument("--streaming", action="store_true", help="stream large transactions")
    parser.add_argument("--no-preload", action="store_true", help="leave shared_preload_libraries empty")
    arguments = parser.parse_args()
    print(f"seed {arguments.seed}", flush=True)
    with Workspace() as workspace, temporary_lab(workspace, not arguments.no_preload) as lab:
        counts = stress(lab, arguments.seed, arguments.faults, arguments.clients, arguments.streaming)
    events = counts.pop("events")
    for name, count in sorted(counts.items()):
        print(f"{count:5} {name}")
    print(f"After {counts.total()} faults both sides are identical, and each of {events} events was applied once.")
    return 0


if __name__ == "__main__":
    sys.exit(main())
