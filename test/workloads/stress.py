"""Clients run random DDL and DML while servers crash, workers are killed and statements are cancelled.

The statements include those that send rows again, and the subscriber builds indexes in the background.
The seed fixes the faults and the clients' choices; how the clients interleave is up to the machine.
"""

import argparse
import os
import re
import signal
import sys
import threading
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from random import Random, randrange

import psycopg2

from harness import Database, Lab, Node, Pair, Workspace, wait_until
from harness.follower import FollowedPair
from harness.lab import temporary_lab
from harness.programs import SOURCE, ProgramFailed

from .workload import SET_UP, Workload

WORKER = "SELECT min(pid) FROM pg_stat_subscription"
SENDER = "SELECT min(pid) FROM pg_stat_replication"
FOLLOWERS_SESSION = "SELECT pid FROM ddlrepl.follower_sessions WHERE applies"
BUSY_CLIENT = """SELECT min(pid) FROM pg_stat_activity
                 WHERE application_name = 'stress client' AND state = 'active' AND query ~ '^(CREATE|ALTER|DROP|DO)'"""


def accepts_connections(database: Database) -> bool:
    with suppress(psycopg2.OperationalError):
        return bool(database.value("SELECT true"))
    return False


def await_recovery(node: Node, log_position: int) -> None:
    """PostgreSQL fails to recover, once, from a crash just after it has removed a new unlogged table (bug 17731)."""
    ends = "ready to accept connections|due to startup process failure"
    wait_until(lambda: re.search(ends, node.log(log_position)), "the end of crash recovery")
    if re.search(r"startup\] FATAL:  could not create file .*: File exists", node.log(log_position)):
        wait_until(lambda: not node.running, "the server to give up")
        node.start()
    trouble = [line for line in node.new_trouble() if "by signal 9" not in line]
    assert not trouble, trouble


def crash(node: Node) -> None:
    node.stop("immediate")
    since = node.log_position()
    with suppress(ProgramFailed):
        node.start()
    await_recovery(node, since)


def died_of_kill(database: Database, pid: int, log_position: int) -> bool:
    """A process that was already ending by itself ignores SIGKILL, and the server then does not restart."""
    wait_until(lambda: not Path(f"/proc/{pid}").exists(), f"the end of process {pid}")
    database.psql("")  # The postmaster logs the end of a child before it answers another client.
    return f"(PID {pid}) was terminated by signal 9" in database.node.log(log_position)


def send(database: Database, query: str, number: signal.Signals) -> None:
    """Signal the process that `query` names, once there is one."""

    def delivered() -> bool:
        if pid := database.value(query):
            with suppress(ProcessLookupError):
                os.kill(pid, number)
                return number != signal.SIGKILL or died_of_kill(database, pid, since)
        return False

    since = database.node.log_position()
    wait_until(delivered, query)
    if number == signal.SIGKILL:  # the server restarts by itself
        await_recovery(database.node, since)


def start_again(pair: FollowedPair, number: signal.Signals) -> None:
    assert pair.process and pair.process.poll() is None, pair.output()
    pair.process.send_signal(number)
    pair.exit_status()
    pair.enable()
    # A follower that cannot reach the servers at its start gives up, so the next fault waits for that.
    printed = len(pair.output())
    wait_until(lambda: "is streaming" in pair.output()[printed:], "the follower to stream", 600)


def faults_of(pair: Pair) -> dict[str, Callable[[], None]]:
    worker, own_faults = WORKER, {}
    if isinstance(pair, FollowedPair):
        worker = FOLLOWERS_SESSION
        own_faults["follower terminated"] = partial(start_again, pair, signal.SIGTERM)
        own_faults["follower killed"] = partial(start_again, pair, signal.SIGKILL)
    return {
        **own_faults,
        "publisher stopped": partial(crash, pair.pub.node),
        "subscriber stopped": partial(crash, pair.sub.node),
        "apply worker terminated": partial(send, pair.sub, worker, signal.SIGTERM),
        "apply worker cancelled": partial(send, pair.sub, worker, signal.SIGINT),
        "apply worker killed": partial(send, pair.sub, worker, signal.SIGKILL),
        "walsender terminated": partial(send, pair.pub, SENDER, signal.SIGTERM),
        "walsender killed": partial(send, pair.pub, SENDER, signal.SIGKILL),
        "statement cancelled": partial(send, pair.pub, BUSY_CLIENT, signal.SIGINT),
    }


def client(database: Database, workload: Workload, stop: threading.Event, hurry: threading.Event) -> None:
    while not stop.is_set():
        wait_until(partial(accepts_connections, database), "the publisher")
        try:
            cursor = database.connect()
            cursor.execute("SET application_name = 'stress client'")
            while not stop.is_set():
                hurry.wait(0.5)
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
    publisher = lab.node(deadlock_timeout="50ms", logical_decoding_work_mem="64kB")
    subscriber = lab.node(lab.subscriber.installation, True, **{"ddlrepl.index_builds": "background"})
    pair = lab.pair(pub=lab.database(publisher), sub=lab.database(subscriber), options=f"streaming = {streaming}")
    return stress_pair(pair, seed, faults, clients)


def stress_follower(lab: Lab, seed: int, faults: int, clients: int = 3) -> Counter[str]:
    publisher = lab.node(deadlock_timeout="50ms", logical_decoding_work_mem="64kB")
    subscriber = lab.node(lab.subscriber.installation, shared_preload_libraries="")
    with closing(FollowedPair(lab, lab.database(publisher), lab.database(subscriber))) as pair:
        return stress_pair(pair.start(), seed, faults, clients)


def stress_pair(pair: Pair, seed: int, faults: int, clients: int) -> Counter[str]:
    random = Random(seed)
    before = (
        pair.pub.value("SELECT coalesce(max(id), 0) FROM ddlrepl.ddl_events") if isinstance(pair, FollowedPair) else 0
    )
    pair.pub.sql(SET_UP)
    workloads = [Workload(random.randrange(2**32), prefix=f"c{number}_") for number in range(clients)]
    available, injected, stop = faults_of(pair), Counter[str](), threading.Event()
    hurry = threading.Event()  # Clients slow down while the subscriber catches up, or each backlog outgrows the last.

    def progress() -> int:
        return sum(workload.counts["ran"] for workload in workloads)

    with ThreadPoolExecutor(clients) as pool:
        running = [
            pool.submit(client, Database(pair.pub.node, pair.pub.name), workload, stop, hurry) for workload in workloads
        ]
        try:
            while injected.total() < faults and not any(future.done() for future in running):
                hurry.set()
                goal = progress() + random.randint(5, 80)
                wait_until(lambda: progress() >= goal, "the clients to make progress")
                name = random.choice(sorted(available))
                available[name]()
                injected[name] += 1
                if injected.total() % 10 == 0:  # so that faults meet new events, and a stop shows early
                    # Until a checkpoint, decoding takes the transactions that a crash has ended for open ones, and
                    # they slow it down more with each statement.
                    hurry.clear()
                    pair.pub.query("CHECKPOINT")
                    pair.catch_up(seconds=600)
                if injected.total() % 100 == 0:
                    print(f"{injected.total()} faults so far", flush=True)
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
    sent = pair.pub.query("SELECT id, 'applied' FROM ddlrepl.ddl_events WHERE id > %s ORDER BY id", before)
    assert sent and sent == pair.sub.query("SELECT event_id, outcome FROM ddlrepl.replay_log ORDER BY event_id")
    return injected + Counter({"events": len(sent)})


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=randrange(10**6), help="default: random")
    parser.add_argument("--faults", type=int, default=200)
    parser.add_argument("--clients", type=int, default=3)
    parser.add_argument("--streaming", action="store_true", help="stream large transactions")
    parser.add_argument("--follow", action="store_true", help="subscribe with ddlrepl follow, and kill that too")
    parser.add_argument("--no-preload", action="store_true", help="leave shared_preload_libraries empty")
    arguments = parser.parse_args()
    print(f"seed {arguments.seed}", flush=True)
    with Workspace() as workspace, temporary_lab(workspace, not arguments.no_preload) as lab:
        try:
            if arguments.follow:
                counts = stress_follower(lab, arguments.seed, arguments.faults, arguments.clients)
            else:
                counts = stress(lab, arguments.seed, arguments.faults, arguments.clients, arguments.streaming)
        except Exception:
            kept = SOURCE / f"build/stress-{arguments.seed}.log"
            kept.write_text("".join(f"== {name}\n{log}" for name, log in lab.logs().items()))
            print(f"The servers' logs are in {kept}.", flush=True)
            raise
    events = counts.pop("events")
    for name, count in sorted(counts.items()):
        print(f"{count:5} {name}")
    print(f"After {counts.total()} faults both sides are identical, and each of {events} events was applied once.")
    return 0


if __name__ == "__main__":
    sys.exit(main())
