"""What ddlrepl adds to statements, on the publisher and on the subscriber."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import ExitStack

from harness import Database, Pair

from .bench import (
    DDLREPL,
    PATIENCE,
    PGL,
    PLAIN,
    PRELOADED,
    Bench,
    connect,
    replay_seconds,
    seconds,
    settle,
    show,
    show_ratio,
    tables,
)

SLICES = 50
BY_HAND = "by hand"


def migrations(rounds: int) -> str:
    one = "CREATE TABLE m{0} (id int PRIMARY KEY);\nALTER TABLE m{0} ADD COLUMN v text;\nDROP TABLE m{0};\n"
    return "".join(one.format(number) for number in range(rounds))


def in_slices(work: Mapping[str, Callable[[int], float]]) -> dict[str, float]:
    """Adds up the time that each product reports for its slices. They take turns, so a slow moment hits all alike."""
    total = dict.fromkeys(work, 0.0)
    for number in range(SLICES):
        for product in sorted(work, reverse=number % 2 == 1):
            total[product] += work[product](number)
    return total


def slice_of(items: list[str], number: int) -> list[str]:
    return items[number * len(items) // SLICES : (number + 1) * len(items) // SLICES]


def _runner(database: Database, script: str) -> Callable[[int], float]:
    session, lines = database.connect(), script.splitlines()
    return lambda number: seconds(lambda: [session.execute(line) for line in slice_of(lines, number)])


def ddl(bench: Bench) -> None:
    """Capture and replay of 1,000 rounds of CREATE TABLE with a key, ADD COLUMN, DROP TABLE"""
    script = migrations(bench.size(1000))
    products = [PLAIN, DDLREPL, PRELOADED, PGL]
    if not bench.workspace.publisher_installation.has_extension(PGL):
        show(products.pop(), "skipped: not installed")
    capture, replay = defaultdict(list), defaultdict(list)
    for _ in range(bench.rounds):
        with ExitStack() as stack:
            pairs = {product: connect(stack.enter_context(bench.lab(product)), product) for product in products}
            for product, taken in in_slices({name: _runner(pair.pub, script) for name, pair in pairs.items()}).items():
                capture[product].append(taken)
            for product in products[1:]:
                replay[product].append(replay_seconds(pairs[product]))
                log = "pgl_ddl_deploy.subscriber_logs" if product == PGL else "ddlrepl.replay_log"
                assert pairs[product].sub.value(f"SELECT count(*) FROM {log}") >= script.count(";")
    for name, times in (("capture", capture), ("replay", replay)):
        for product in products[1:]:
            show_ratio(f"{name}: {product} / plain statements", times[product], capture[PLAIN])


def _against_plain(bench: Bench, what: str, prepare: Callable[[Pair], Callable[[int], float]]) -> None:
    times = defaultdict(list)
    for _ in range(bench.rounds):
        with ExitStack() as stack:
            products = {PLAIN: PLAIN, DDLREPL: DDLREPL, "again": PLAIN}
            work = {name: prepare(connect(stack.enter_context(bench.lab()), one)) for name, one in products.items()}
            for name, taken in in_slices(work).items():
                times[name].append(taken)
    show_ratio(f"{what}: ddlrepl / plain", times[DDLREPL], times[PLAIN])
    show_ratio("noise: plain / plain", times["again"], times[PLAIN])


def _pgbench_seconds(pair: Pair, transactions: int, *options: str) -> float:
    """The time that pgbench reports, which leaves out its own start and its first connection."""
    output = pair.pub.node.installation.run("pgbench", "-n", "-t", transactions, *options, pair.pub.dsn).stdout
    return transactions / float(re.findall(r"tps = ([\d.]+)", output)[0])


def _with_pgbench(pair: Pair, transactions: int, *options: str) -> Callable[[int], float]:
    pair.pub.node.installation.run("pgbench", "-i", "-q", pair.pub.dsn)
    return lambda _: _pgbench_seconds(pair, transactions, *options)


def pgbench(bench: Bench) -> None:
    """Time of 10,000 pgbench transactions"""
    _against_plain(bench, "pgbench", lambda pair: _with_pgbench(pair, bench.size(10_000 // SLICES)))


def connections(bench: Bench) -> None:
    """Time of 500 pgbench transactions that each open a connection"""
    small_library = "a small library in each session"
    products = {PLAIN: PLAIN, DDLREPL: DDLREPL, PRELOADED: PRELOADED, small_library: PLAIN}
    times = defaultdict(list)
    with ExitStack() as stack:
        pairs = {name: connect(stack.enter_context(bench.lab(one)), one) for name, one in products.items()}
        loading = pairs[small_library].pub
        loading.sql(f"ALTER DATABASE {loading.name} SET session_preload_libraries = tcn")  # It does nothing by itself.
        work = {name: _with_pgbench(pair, bench.size(500 // SLICES), "--connect") for name, pair in pairs.items()}
        for _ in range(bench.rounds):
            for name, taken in in_slices(work).items():
                times[name].append(taken)
    for name in list(products)[1:]:
        show_ratio(f"{name} / plain", times[name], times[PLAIN])


def temporary(bench: Bench) -> None:
    """Creating and dropping 1,000 temporary tables"""
    script = "CREATE TEMP TABLE scratch (id int PRIMARY KEY, v text);\nDROP TABLE scratch;\n" * bench.size(1000)
    _against_plain(bench, "temporary tables", lambda pair: _runner(pair.pub, script))


def _subscriber_by_hand(plain: Pair, before: str) -> Database:
    """Make a plain subscriber that lists the same tables, and has no worker."""
    options = "copy_data = false, enabled = false, create_slot = false"
    plain.sub.sql(f"{before}CREATE SUBSCRIPTION s CONNECTION '{plain.pub.dsn}' PUBLICATION app WITH ({options})")
    return plain.sub


def _share(bench: Bench, where: str, before: str = "", events: int = 0) -> None:
    script = migrations(bench.size(300))
    with bench.lab() as lab, bench.lab() as plain_lab:
        pairs = {DDLREPL: connect(lab, DDLREPL, before), PLAIN: connect(plain_lab, PLAIN, before)}
        if events:
            pairs[DDLREPL].pub.sql(
                f"""DO $$ BEGIN FOR i IN 1..{events} LOOP
                      COMMENT ON SCHEMA public IS NULL; IF i % 1000 = 0 THEN COMMIT; END IF;
                    END LOOP; END $$"""
            )
            pairs[DDLREPL].enable()
            pairs[DDLREPL].catch_up(seconds=PATIENCE)
            pairs[DDLREPL].disable()
            assert pairs[DDLREPL].sub.value("SELECT count(*) FROM ddlrepl.replay_log") >= events
        settle(pairs[DDLREPL])
        databases = {name: pair.pub for name, pair in pairs.items()}
        if before:
            databases[BY_HAND] = _subscriber_by_hand(pairs[PLAIN], before)
        times, replay = defaultdict(list), []
        for _ in range(bench.rounds):
            for product, taken in in_slices({name: _runner(one, script) for name, one in databases.items()}).items():
                times[product].append(taken)
            replay.append(replay_seconds(pairs[DDLREPL]))
            for pair in pairs.values():
                settle(pair)
    show_ratio(f"capture {where}: ddlrepl / plain", times[DDLREPL], times[PLAIN])
    show_ratio(f"replay {where}: ddlrepl / plain", replay, times[PLAIN])
    if before:
        show_ratio(f"replay {where}: ddlrepl / {BY_HAND}", replay, times[BY_HAND])


def many_tables(bench: Bench) -> None:
    """ddlrepl's share of a statement among 1,000 and among 10,000 tables"""
    for count in map(bench.size, (1000, 10_000)):
        _share(bench, f"among {count:,} tables", before=tables(count))


def long_history(bench: Bench) -> None:
    """ddlrepl's share of a statement after 100,000 and after 1 million events"""
    for count in map(bench.size, (100_000, 1_000_000)):
        _share(bench, f"after {count:,} events", events=count)
