"""What the benchmarks share: clusters, the products compared, and the arithmetic."""

import re
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from harness import Lab, Pair, Workspace
from harness.lab import temporary_lab

PLAIN, DDLREPL, PRELOADED, PGL = "plain", "ddlrepl", "ddlrepl, preloaded", "pgl_ddl_deploy"
PATIENCE = 3600.0


@dataclass
class Bench:
    workspace: Workspace
    rounds: int
    scale: float

    def size(self, full: int) -> int:
        return max(1, round(full * self.scale))

    def sizes(self, usual: int) -> tuple[int, int]:
        """The usual size of a work, and ten times that."""
        return self.size(usual), self.size(10 * usual)

    @contextmanager
    def lab(self, product: str = "") -> Iterator[Lab]:
        """New clusters. But for PRELOADED, nothing is preloaded, so a database without ddlrepl is plain PostgreSQL."""
        with temporary_lab(self.workspace, preload=product == PRELOADED) as lab:
            yield lab

    def in_turns(self, products: Sequence[str]) -> Iterator[str]:
        """Each product once a round, in an order that rotates so that none always runs first."""
        for number in range(self.rounds):
            first = number % len(products)
            yield from [*products[first:], *products[:first]]


def subscribe_plain(pair: Pair) -> None:
    """Subscribe without ddlrepl, to tables that both sides have."""
    connection = f"CONNECTION '{pair.pub.dsn}' PUBLICATION app"
    pair.sub.sql(f"CREATE SUBSCRIPTION {pair.subscription} {connection} WITH (copy_data = false)")


def connect(lab: Lab, product: str, before: str = "", scope: str = "FOR ALL TABLES") -> Pair:
    """A pair replicating with `product`, its subscription disabled. A plain pair has only a publication and a slot."""
    pair = lab.link()
    if product == PLAIN:
        pair.pub.sql(f"{before}\nCREATE PUBLICATION app {scope}")
        # A slot keeps dead catalog rows from being pruned, which slows DDL down with any product or none.
        pair.pub.query("SELECT pg_create_logical_replication_slot(%s, 'pgoutput')", pair.subscription)
        return pair
    pair.both(before)
    if product in (DDLREPL, PRELOADED):
        pair.publish(scope)
        pair.subscribe("copy_data = false")
    else:
        pair.both("CREATE EXTENSION pgl_ddl_deploy")
        pair.pub.sql(
            """CREATE PUBLICATION app;
               INSERT INTO pgl_ddl_deploy.set_configs (set_name, include_schema_regex, driver)
               VALUES ('app', '^public$', 'native');
               SELECT pgl_ddl_deploy.deploy('app')"""
        )
        subscribe_plain(pair)
    pair.catch_up(seconds=PATIENCE)
    pair.disable()
    return pair


def settle(pair: Pair) -> None:
    """Move the slot past all WAL so far, so that the next replay does not decode it again."""
    pair.pub.wait_for("SELECT NOT bool_or(active) FROM pg_replication_slots")
    for _ in range(2):
        pair.pub.query("CHECKPOINT")
        pair.pub.query("SELECT pg_replication_slot_advance(%s, pg_current_wal_lsn())", pair.subscription)


def command(pair: Pair, *arguments: str) -> str:
    """Run the ddlrepl command between the two sides."""
    installation = pair.sub.node.installation
    return installation.run("ddlrepl", *arguments, "--from", pair.pub.dsn, "--to", pair.sub.dsn).stdout


def seconds(action: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    action(*arguments)
    return time.perf_counter() - start


def replay_seconds(pair: Pair) -> float:
    """How long a disabled subscription takes over its backlog, from the start of its worker."""
    pair.enable()
    pair.sub.wait_for("SELECT count(pid) FROM pg_stat_subscription")
    taken = seconds(lambda: pair.catch_up(seconds=PATIENCE))
    pair.disable()
    return taken


def tables(count: int) -> str:
    return "".join(f"CREATE TABLE t{number} (id int PRIMARY KEY, v int);\n" for number in range(count))


def memory(pid: int, field: str) -> float:
    """A figure of /proc/PID/status, in MB."""
    return int(re.findall(rf"^{field}:\s+(\d+)", Path(f"/proc/{pid}/status").read_text(), re.M)[0]) / 1024


def show(what: str, figure: str) -> None:
    print(f"  {what:72} {figure}", flush=True)


def show_ratio(what: str, measured: Sequence[float], base: Sequence[float]) -> None:
    ratios = [a / b for a, b in zip(measured, base, strict=True)]
    times = f"{statistics.median(measured):.3f} s against {statistics.median(base):.3f} s"
    show(what, f"{statistics.median(ratios):.2f}  ({min(ratios):.2f} to {max(ratios):.2f}; {times})")
