"""What it takes to compare the rows of two sides, and to mend those that differ."""

from collections import defaultdict

from harness import Pair

from .bench import Bench, command, seconds, show_ratio, tables
from .rows import ROOMY


def _rows_seconds(pair: Pair, *options: str) -> float:
    """The time of diff --data beyond that of comparing the schemas."""
    return seconds(command, pair, "diff", "--jobs=2", "--data", *options) - seconds(command, pair, "diff")


def compare_rows(bench: Bench) -> None:
    """Comparing 200,000 and 2 million of pgbench's rows with two jobs, beside COPY TO '/dev/null' on one side"""
    for scale in bench.sizes(2):
        with bench.lab() as lab:
            pub, sub = (lab.database(lab.node(None, True, **ROOMY)) for _ in range(2))
            pair = lab.link(pub, sub)
            for side in (pub, sub):
                side.node.installation.run("pgbench", "-i", "-q", "-s", scale, side.dsn)
            pair.publish()
            pair.subscribe("copy_data = false")
            pair.catch_up()
            times = defaultdict(list)
            for _ in range(bench.rounds):
                times["copy"].append(seconds(pair.pub.query, "COPY pgbench_accounts TO '/dev/null'"))
                times["with --live, as in a switchover"].append(_rows_seconds(pair, "--live"))
                times["in snapshots"].append(_rows_seconds(pair))
        for way in list(times)[1:]:
            show_ratio(f"{scale * 100_000:,} rows {way} / COPY", times[way], times["copy"])


def mend(bench: Bench) -> None:
    """ddlrepl mend after a lost slot, where one of 10 tables of 20,000 or 200,000 rows differs, beside a new clone"""
    for rows in bench.sizes(20_000):
        fill = "".join(f"INSERT INTO t{n} SELECT n, n FROM generate_series(1, {rows}) n;" for n in range(10))
        mending, cloning = [], []
        for _ in range(bench.rounds):
            with bench.lab() as lab:
                pair = lab.link()
                pair.pub.sql(tables(10) + fill)
                names = ["--publication", pair.publication, "--subscription", pair.subscription]
                cloning.append(seconds(command, pair, "clone", "--create", "--jobs=2", *names))
                pair.catch_up()
                pair.disable()
                pair.pub.wait_for("SELECT NOT bool_or(active) FROM pg_replication_slots")
                pair.pub.query("SELECT pg_drop_replication_slot(%s)", pair.subscription)
                pair.pub.sql("DELETE FROM t0 WHERE id = 1")
                mending.append(seconds(command, pair, "mend", "--jobs=2"))
        show_ratio(f"{10 * rows:,} rows: mend / clone", mending, cloning)
