"""What it takes to compare the rows of two sides."""

from collections import defaultdict

from harness import Pair

from .bench import Bench, command, seconds, show_ratio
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
