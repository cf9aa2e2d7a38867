"""Memory that must not grow with the number of events or rows."""

from collections.abc import Callable

from harness import BabelfishPair, Pair

from .bench import PATIENCE, Bench, memory, show
from .statements import migrations

EVENTS_IN_A_BATCH = 300


def _follow_worker(bench: Bench, language: str, pair: Pair, run: Callable[[str], object], batch: str) -> None:
    pid, batches = pair.worker_pid(), max(4, -(-bench.size(100_000) // EVENTS_IN_A_BATCH))
    for number in range(1, batches + 1):
        run(batch)
        shown = number in (max(1, batches // 10), batches // 2, batches)
        if shown or number % 5 == 0:
            pair.catch_up(seconds=PATIENCE)
            # The checkpoint lets the slot release dead catalog rows, which slow down each reuse of a name.
            pair.both("CHECKPOINT; VACUUM")
        if shown:
            events = pair.sub.value("SELECT count(*) FROM ddlrepl.replay_log")
            show(f"{language}: after {events:,} events", f"{memory(pid, 'RssAnon'):.1f} MB")


def worker_memory(bench: Bench) -> None:
    """Private memory of the apply worker over 100,000 events"""
    with bench.lab() as lab:
        pair = lab.pair()
        _follow_worker(bench, "SQL", pair, pair.pub.sql, migrations(EVENTS_IN_A_BATCH // 3))


def worker_memory_tsql(bench: Bench) -> None:
    """The same for T-SQL"""
    installation = bench.workspace.babelfish_installation
    if installation is None:
        return show("T-SQL", "skipped: BABELFISH_PG_CONFIG is not set")
    statements = [
        "CREATE TABLE m (id int PRIMARY KEY)",
        "ALTER TABLE m ADD v nvarchar(10)",
        "CREATE VIEW w AS SELECT id FROM m",
        "DROP VIEW w",
        "DROP TABLE m",
    ]
    with bench.lab() as lab:
        pair = BabelfishPair(lab, installation).start()
        pair.pub_tds.sql("CREATE DATABASE shop")
        batch = "\nGO\n".join(["USE shop", *statements * (EVENTS_IN_A_BATCH // len(statements))])
        _follow_worker(bench, "T-SQL", pair, pair.pub_tds.sql, batch)


def rows_memory(bench: Bench) -> None:
    """Peak memory, with 32 MB of shared buffers, while DDL makes 1 and 10 million rows and sends them again"""
    for rows in map(bench.size, (1_000_000, 10_000_000)):
        with bench.lab() as lab:
            pair = lab.pair()
            session = pair.pub.connect()
            pids = {
                "session": session.connection.get_backend_pid(),
                "walsender": pair.pub.value("SELECT pid FROM pg_stat_replication"),
                "apply worker": pair.worker_pid(),
            }
            session.execute(f"CREATE TABLE t AS SELECT generate_series(1, {rows}) AS id")
            session.execute("ALTER TABLE t ADD luck float8 DEFAULT random()")
            pair.catch_up(seconds=PATIENCE)
            show(f"{rows:,} rows", ", ".join(f"{name} {memory(pid, 'VmHWM'):.0f} MB" for name, pid in pids.items()))
            pair.converge()
