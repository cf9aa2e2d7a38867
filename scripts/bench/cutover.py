"""How long writes stop when the application moves to the subscriber, and what keeping its sequences up costs."""

import re
import statistics
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager

from harness import Database, Pair
from harness.programs import clean_environment

from .bench import DDLREPL, Bench, command, connect, replay_seconds, show, show_ratio


def start_pgbench(pair: Pair) -> "subprocess.Popen[bytes]":
    """Returns once its transactions are arriving on the subscriber."""
    arrived = "SELECT count(*) FROM pgbench_history"
    before = pair.sub.value(arrived)
    load = [str(pair.pub.node.installation.program("pgbench")), "-n", "-c4", "--rate=500", "-T3600", pair.pub.dsn]
    process = subprocess.Popen(load, env=clean_environment(), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    pair.sub.wait_for(f"SELECT ({arrived}) > %s", before + 200)
    return process


def pause_by_hand(pair: Pair, *comparison: str) -> float:
    """Stop the application, send the sequences and wait for diff. Ending the subscription is left out."""
    pgbench = start_pgbench(pair)
    start = time.perf_counter()
    pgbench.kill()
    pgbench.wait()
    pair.pub.sql("SELECT ddlrepl.sync_sequences()")
    command(pair, "diff", *comparison)
    return time.perf_counter() - start


def pause_of_switchover(pair: Pair, *options: str) -> float:
    """The sum of all pauses, if it needed several attempts."""
    pgbench = start_pgbench(pair)
    try:
        output = command(pair, "switchover", *options)
    finally:
        pgbench.kill()
        pgbench.wait()
    return sum(map(float, re.findall(r"(?:paused for|pause of) ([\d.]+)", output)))


def switchover(bench: Bench) -> None:
    """The pause of writes under pgbench, on default settings, as a ratio to that of a cut-over by hand."""
    for scale, sequences in ((1, 1000), (bench.size(10), 1000), (1, bench.size(10_000))):
        with bench.lab() as lab:
            old, new = (
                lab.node(node.installation, max_locks_per_transaction=64) for node in (lab.publisher, lab.subscriber)
            )
            pair = lab.link(lab.database(old), lab.database(new))
            pair.pub.node.installation.run("pgbench", "--initialize", "--quiet", "--scale", scale, pair.pub.dsn)
            pair.pub.sql("".join(f"CREATE SEQUENCE s{n}; SELECT nextval('s{n}');" for n in range(sequences)))
            command(pair, "clone", "--create", "--publication", "app")
            pauses, by_hand, by_hand_with_rows = [], [], []
            for _ in range(bench.rounds):
                by_hand.append(pause_by_hand(pair))
                by_hand_with_rows.append(pause_by_hand(pair, "--data"))
                pair.pub.sql("".join(f"SELECT nextval('s{n}');" for n in range(sequences)))
                pauses.append(pause_of_switchover(pair, "--reverse"))
                pair = Pair(pair.sub, pair.pub, "app")
            size = f"scale {scale}, {sequences} sequences"
            show(f"{size}: pause", f"{statistics.median(pauses):.3f} s; longest {max(pauses):.3f} s")
            show_ratio(f"{size}: to sync_sequences and diff", pauses, by_hand)
            show_ratio(f"{size}: to sync_sequences and diff --data", pauses, by_hand_with_rows)


@contextmanager
def _consumers(database: Database, count: int) -> Iterator[None]:
    """Each reads a slot of its own with pg_recvlogical, which confirms what it has read once a second."""
    program = str(database.node.installation.program("pg_recvlogical"))
    options = ["--dbname", database.dsn, "--start", "--no-loop", "-F1", "-s1", "--file=-"]
    slots = [f"consumer{number}" for number in range(count)]
    for slot in slots:
        database.query("SELECT pg_create_logical_replication_slot(%s, 'test_decoding')", slot)
    processes = [
        subprocess.Popen([program, "--slot", slot, *options], env=clean_environment(), stdout=subprocess.DEVNULL)
        for slot in slots
    ]
    try:
        database.wait_for("SELECT bool_and(active) FROM pg_replication_slots")
        yield
    finally:
        for process in processes:
            process.kill()
            process.wait()


def carry_slots(bench: Bench) -> None:
    """The pause of a switchover under pgbench that carries 2 or 20 slots, as a ratio to that of one without slots"""
    for count in bench.sizes(2):
        pauses: dict[str, list[float]] = {"with": [], "without": []}
        room = 2 * count + 10
        for way in bench.in_turns(list(pauses)):
            with bench.lab() as lab:
                old, new = (
                    lab.node(node.installation, True, max_replication_slots=room, max_wal_senders=room)
                    for node in (lab.publisher, lab.subscriber)
                )
                pair = lab.link(lab.database(old), lab.database(new))
                pair.pub.node.installation.run("pgbench", "--initialize", "--quiet", pair.pub.dsn)
                command(pair, "clone", "--create", "--publication", "app")
                with _consumers(pair.pub, count if way == "with" else 0):
                    pauses[way].append(pause_of_switchover(pair, "--carry-slots"))
        show_ratio(f"{count} slots: pause with / without", pauses["with"], pauses["without"])


def key_sequences(bench: Bench) -> None:
    """Applying transactions that each insert one row with a serial key, as a ratio to advance_sequences = off."""
    inserts = f"DO $$BEGIN FOR i IN 1..{bench.size(50000)} LOOP INSERT INTO t DEFAULT VALUES; COMMIT; END LOOP; END$$"
    times: dict[str, list[float]] = {"on": [], "off": []}
    for setting in bench.in_turns(list(times)):
        with bench.lab() as lab:
            pair = connect(lab, DDLREPL)
            pair.sub.sql(f"ALTER DATABASE {pair.sub.name} SET ddlrepl.advance_sequences = {setting}")
            pair.pub.sql(f"CREATE TABLE t (id bigserial PRIMARY KEY, at timestamptz DEFAULT now()); {inserts}")
            times[setting].append(replay_seconds(pair))
    show_ratio("apply", times["on"], times["off"])
