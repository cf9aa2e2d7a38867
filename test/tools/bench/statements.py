"""What ddlrepl adds to statements, on the publisher and on the subscriber."""

from collections import defaultdict
from collections.abc import Callable

from harness import Pair

from .bench import DDLREPL, PATIENCE, PGL, PLAIN, Bench, connect, replay_seconds, seconds, show, show_ratio, tables


def migrations(rounds: int) -> str:
    one = "CREATE TABLE m{0} (id int PRIMARY KEY);\nALTER TABLE m{0} ADD COLUMN v text;\nDROP TABLE m{0};\n"
    return "".join(one.format(number) for number in range(rounds))


def ddl(bench: Bench) -> None:
    """Capture and replay of 1,000 rounds of CREATE TABLE with a key, ADD COLUMN, DROP TABLE"""
    script = migrations(bench.size(1000))
    products = [PLAIN, DDLREPL, PGL]
    if not bench.workspace.publisher_installation.has_extension(PGL):
        show(products.pop(), "skipped: not installed")
    capture, replay = defaultdict(list), defaultdict(list)
    for product in bench.in_turns(products):
        with bench.lab() as lab:
            pair = connect(lab, product)
            capture[product].append(seconds(pair.pub.sql, script))
            if product != PLAIN:
                replay[product].append(replay_seconds(pair))
                log = "ddlrepl.replay_log" if product == DDLREPL else "pgl_ddl_deploy.subscriber_logs"
                assert pair.sub.value(f"SELECT count(*) FROM {log}") >= script.count(";")
    for name, times in (("capture", capture), ("replay", replay)):
        for product in products[1:]:
            show_ratio(f"{name}: {product} / plain statements", times[product], capture[PLAIN])


def _against_plain(bench: Bench, what: str, measure: Callable[[Pair], float]) -> None:
    times = defaultdict(list)
    for product in bench.in_turns([PLAIN, DDLREPL, "plain again"]):
        with bench.lab() as lab:
            times[product].append(measure(connect(lab, DDLREPL if product == DDLREPL else PLAIN)))
    show_ratio(f"{what}: ddlrepl / plain", times[DDLREPL], times[PLAIN])
    show_ratio("noise: plain / plain", times["plain again"], times[PLAIN])


def pgbench(bench: Bench) -> None:
    """Time of 20,000 pgbench transactions"""

    def measure(pair: Pair) -> float:
        run = pair.pub.node.installation.run
        run("pgbench", "-i", "-q", pair.pub.dsn)
        return seconds(run, "pgbench", "-n", "-t", bench.size(20_000), pair.pub.dsn)

    _against_plain(bench, "pgbench", measure)


def temporary(bench: Bench) -> None:
    """Creating and dropping 3,000 temporary tables"""
    script = "CREATE TEMP TABLE scratch (id int PRIMARY KEY, v text);\nDROP TABLE scratch;\n" * bench.size(3000)
    _against_plain(bench, "temporary tables", lambda pair: seconds(pair.pub.sql, script))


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
        _settle(pairs[DDLREPL])
        times, replay = defaultdict(list), []
        for product in bench.in_turns([PLAIN, DDLREPL]):
            times[product].append(seconds(pairs[product].pub.sql, script))
            if product == DDLREPL:
                replay.append(replay_seconds(pairs[product]))
                _settle(pairs[product])
    show_ratio(f"capture {where}: ddlrepl / plain", times[DDLREPL], times[PLAIN])
    show_ratio(f"replay {where}: ddlrepl / plain", replay, times[PLAIN])


def _settle(pair: Pair) -> None:
    """Move the slot past all WAL so far, so that the next replay does not decode it again."""
    pair.pub.wait_for("SELECT NOT bool_or(active) FROM pg_replication_slots")
    for _ in range(2):
        pair.pub.query("CHECKPOINT")
        pair.pub.query("SELECT pg_replication_slot_advance(%s, pg_current_wal_lsn())", pair.subscription)


def many_tables(bench: Bench) -> None:
    """ddlrepl's share of a statement among 1,000 and among 10,000 tables"""
    for count in map(bench.size, (1000, 10_000)):
        _share(bench, f"among {count:,} tables", before=tables(count))


def long_history(bench: Bench) -> None:
    """ddlrepl's share of a statement after 100,000 and after 1 million events"""
    for count in map(bench.size, (100_000, 1_000_000)):
        _share(bench, f"after {count:,} events", events=count)
