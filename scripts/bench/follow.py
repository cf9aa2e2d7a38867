"""ddlrepl follow: its speed beside a subscription, and its memory."""

from collections import defaultdict
from contextlib import ExitStack, closing

from harness import Pair
from harness.follower import FollowedPair

from .bench import PATIENCE, PLAIN, Bench, connect, memory, seconds, settle, show, show_ratio, subscribe_plain
from .statements import migrations


def _backlog_seconds(pair: Pair) -> float:
    """From the moment at which the stream has begun until a last change is visible on the subscriber."""
    mark = pair.pub.value("UPDATE pgbench_branches SET filler = txid_current() RETURNING filler")
    pair.pub.wait_for("SELECT count(*) = 0 FROM pg_stat_replication")
    pair.enable()
    pair.pub.wait_for("SELECT count(*) FROM pg_stat_replication")
    query = "SELECT filler = %s FROM pgbench_branches"
    taken = seconds(lambda: pair.sub.wait_for(query, mark, seconds=PATIENCE))
    pair.disable()
    return taken


def follow(bench: Bench) -> None:
    """ddlrepl follow applying 5,000 and 50,000 pgbench transactions, beside a plain subscription"""
    with bench.lab() as lab, ExitStack() as stack:
        plain = lab.link(lab.database(lab.node()), lab.database(lab.node()))
        followed = stack.enter_context(closing(FollowedPair(lab, lab.database(lab.node()), lab.database(lab.node()))))
        for database in (plain.pub, plain.sub, followed.pub):
            database.node.installation.run("pgbench", "-i", "-q", database.dsn)
        plain.pub.sql("CREATE PUBLICATION app FOR ALL TABLES")
        subscribe_plain(plain)
        plain.catch_up()
        pairs = {PLAIN: plain, "follow": followed.start()}
        for pair in pairs.values():
            pair.disable()
        for transactions in bench.sizes(5000):
            times = defaultdict(list)
            for product in bench.in_turns(list(pairs)):
                pair = pairs[product]
                pair.pub.node.installation.run("pgbench", "-n", "-Mprepared", "-t", transactions, pair.pub.dsn)
                times[product].append(_backlog_seconds(pair))
                pair.both("VACUUM; CHECKPOINT")
            show_ratio(f"{transactions:,} transactions: follow / plain", times["follow"], times[PLAIN])
        assert not followed.differences()


def follow_ddl(bench: Bench) -> None:
    """ddlrepl follow replaying 100 and 1,000 rounds of CREATE, ALTER and DROP TABLE, beside the plain statements"""
    with bench.lab() as lab, bench.lab() as plain_lab, closing(FollowedPair(lab)) as pair:
        plain = connect(plain_lab, PLAIN)
        pair.pub.node.installation.run("pgbench", "-i", "-q", pair.pub.dsn)
        pair.start().disable()
        for rounds in bench.sizes(100):
            times = defaultdict(list)
            for _ in range(bench.rounds):
                times[PLAIN].append(seconds(plain.pub.sql, migrations(rounds)))
                pair.pub.sql(migrations(rounds))
                times["follow"].append(_backlog_seconds(pair))
                settle(plain)
                for one in (plain, pair):
                    one.both("CHECKPOINT; VACUUM")
            show_ratio(f"{rounds:,} rounds: follow / plain statements", times["follow"], times[PLAIN])
        assert not pair.differences()


def follow_memory(bench: Bench) -> None:
    """Peak memory of ddlrepl follow, while one transaction writes 1 and 10 million rows and sends them again"""
    for rows in map(bench.size, (1_000_000, 10_000_000)):
        with bench.lab() as lab, closing(FollowedPair(lab)) as pair:
            pair.start(before="CREATE TABLE t (id int PRIMARY KEY)")
            pair.catch_up()  # The first copy has had a session of its own.
            assert pair.process
            pids = {"command": pair.process.pid, "its session": pair.worker_pid()}
            pair.pub.sql(
                f"""BEGIN; INSERT INTO t SELECT generate_series(1, {rows});
                    ALTER TABLE t ADD luck float8 DEFAULT random(); COMMIT"""
            )
            pair.catch_up(seconds=PATIENCE)
            show(f"{rows:,} rows", ", ".join(f"{name} {memory(pid, 'VmHWM'):.0f} MB" for name, pid in pids.items()))
            pair.converge()
