"""Work that is mostly rows: applying them, sending them again, and cloning them."""

import shutil
from collections import defaultdict
from collections.abc import Callable

from harness import Lab, Pair
from harness.programs import run

from .bench import (
    DDLREPL,
    PATIENCE,
    PLAIN,
    PRELOADED,
    Bench,
    connect,
    replay_seconds,
    seconds,
    settle,
    show,
    show_ratio,
    subscribe_plain,
)

ROOMY = {"shared_buffers": "256MB", "max_wal_size": "8GB"}
SCALE_OF_ONE_GB = 68
ACCOUNTS = "SELECT count(*) FROM pgbench_accounts"


def apply(bench: Bench) -> None:
    """Applying 20,000 pgbench transactions, with the library preloaded, beside a plain subscription"""
    times = defaultdict(list)
    with bench.lab() as lab:
        pairs = {}
        for product in (PLAIN, DDLREPL, "again"):
            library = "ddlrepl" if product == DDLREPL else ""
            pub, sub = (lab.database(lab.node(shared_preload_libraries=library)) for _ in range(2))
            pair = lab.link(pub, sub)
            for database in (pair.pub, pair.sub):
                database.node.installation.run("pgbench", "-i", "-q", database.dsn)
            if product == DDLREPL:
                pair.publish()
                pair.subscribe("copy_data = false")
            else:
                pair.pub.sql("CREATE PUBLICATION app FOR ALL TABLES")
                subscribe_plain(pair)
            pair.catch_up()
            pair.disable()
            pairs[product] = pair
        for product in bench.in_turns(list(pairs)):
            pair = pairs[product]
            pair.pub.node.installation.run("pgbench", "-n", "-t", bench.size(20_000), pair.pub.dsn)
            times[product].append(replay_seconds(pair))
            pair.both("VACUUM; CHECKPOINT")
    show_ratio("ddlrepl / plain", times[DDLREPL], times[PLAIN])
    show_ratio("noise: plain / plain", times["again"], times[PLAIN])


def _apply_against_plain(bench: Bench, usual: int, schema: str, writes: str) -> None:
    """`writes` is run with a number of rows in the place of {}, and leaves the table empty."""
    with bench.lab(PRELOADED) as lab, bench.lab() as plain_lab:
        plain = plain_lab.link()
        plain.both(schema)
        plain.pub.sql("CREATE PUBLICATION app FOR ALL TABLES")
        subscribe_plain(plain)
        plain.disable()
        pairs = {PLAIN: plain, DDLREPL: connect(lab, PRELOADED, schema)}
        for rows in bench.sizes(usual):
            times = defaultdict(list)
            for product in bench.in_turns(list(pairs)):
                pairs[product].pub.sql(writes.format(rows))
                times[product].append(replay_seconds(pairs[product]))
            show_ratio(f"{rows:,} rows: ddlrepl / plain subscription", times[DDLREPL], times[PLAIN])


def identical_rows(bench: Bench) -> None:
    """Applying an update of each row of a table without a key, in which different values can be equal"""
    schema = "CREATE TABLE t (amount numeric, note text); ALTER TABLE t REPLICA IDENTITY FULL;"
    writes = "INSERT INTO t SELECT generate_series(1, {}); UPDATE t SET note = 'n'; TRUNCATE t"
    _apply_against_plain(bench, 500, schema, writes)


def owners_code(bench: Bench) -> None:
    """Applying inserts into a table with a check that calls a function, which has to run as the table's owner"""
    schema = """SET ROLE alice;
                CREATE FUNCTION is_fine(n int) RETURNS boolean IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN n > 0; END';
                CREATE TABLE t (id int PRIMARY KEY CHECK (is_fine(id))); RESET ROLE;"""
    _apply_against_plain(bench, 20_000, schema, "INSERT INTO t SELECT generate_series(1, {}); TRUNCATE t")


def resend(bench: Bench) -> None:
    """A new column with a volatile default, on 100,000 and a million rows with three indexes"""
    for rows in bench.sizes(100_000):
        _resend(bench, rows)


def _resend(bench: Bench, rows: int) -> None:
    table = f"""CREATE TABLE t AS SELECT n AS id, md5(n::text) AS code, n % 1000 AS kind
                FROM generate_series(1, {rows}) n;
                ALTER TABLE t ADD PRIMARY KEY (id); CREATE INDEX ON t (code); CREATE INDEX ON t (kind);"""
    times, wal = defaultdict(list), {}
    with bench.lab() as lab:
        pairs = {product: connect(lab, product, table) for product in (PLAIN, DDLREPL)}
        for product in bench.in_turns(list(pairs)):
            publisher = pairs[product].pub
            settle(pairs[product])
            start = publisher.value("SELECT pg_current_wal_insert_lsn()")
            times[product].append(seconds(publisher.sql, "ALTER TABLE t ADD luck float8 DEFAULT random()"))
            wal[product] = publisher.value("SELECT pg_size_pretty(pg_current_wal_insert_lsn() - %s)", start)
            publisher.sql("ALTER TABLE t DROP luck")
            if product == DDLREPL:
                times["replay"].append(replay_seconds(pairs[product]))
    show_ratio(f"{rows:,} rows, on the publisher: ddlrepl / plain", times[DDLREPL], times[PLAIN])
    show_ratio(f"{rows:,} rows, taking the chunks: ddlrepl / plain", times["replay"], times[PLAIN])
    show("WAL", f"{wal[DDLREPL]} against {wal[PLAIN]}")


def _with_ddlrepl(pair: Pair, _: Lab) -> None:
    ends = ["--from", pair.pub.dsn, "--to", pair.sub.dsn, "--publication=app", f"--subscription={pair.subscription}"]
    pair.sub.node.installation.run("ddlrepl", "clone", "--jobs=2", *ends)


def _with_pgcopydb(pair: Pair, lab: Lab, *options: str) -> None:
    ends = ["--source", pair.pub.dsn, "--target", pair.sub.dsn, "--dir", lab.workspace.folder() / "pgcopydb"]
    run(["pgcopydb", "clone", "--table-jobs=2", "--index-jobs=2", *options, *ends])


def _with_pg_dump(pair: Pair, lab: Lab) -> None:
    folder, installation = lab.workspace.folder() / "dump", pair.sub.node.installation
    installation.run("pg_dump", "-Fd", "-j2", "-Z0", "--no-sync", "-f", folder, "-d", pair.pub.dsn)
    installation.run("pg_restore", "-j2", "-d", pair.sub.dsn, folder)
    installation.run("vacuumdb", "--analyze-only", "-j2", "-d", pair.sub.dsn)
    shutil.rmtree(folder)


def _with_pgcopydb_splitting(pair: Pair, lab: Lab) -> None:
    """Into two parts, one for each job."""
    size = pair.pub.value("SELECT pg_table_size('pgbench_accounts')")
    _with_pgcopydb(pair, lab, f"--split-tables-larger-than={size // 2 // 1024 + 1024}kB")


def clone(bench: Bench) -> None:
    """ddlrepl clone --jobs 2 of pgbench's tables at 1 GB, beside other tools that copy and analyze them"""
    _compare_clones(bench, {"pg_dump and pg_restore": _with_pg_dump, "pgcopydb": _with_pgcopydb})


def clone_one_table(bench: Bench) -> None:
    """ddlrepl clone --jobs 2 of one table of 1 GB, beside pgcopydb with its splitting"""
    only_accounts = "DROP TABLE pgbench_branches, pgbench_history, pgbench_tellers"
    _compare_clones(bench, {"pgcopydb": _with_pgcopydb_splitting}, only_accounts)


def _compare_clones(bench: Bench, others: dict[str, Callable[[Pair, Lab], None]], preparation: str = "") -> None:
    tools = {DDLREPL: _with_ddlrepl, **others}
    if not shutil.which("pgcopydb"):
        del tools["pgcopydb"]
        show("pgcopydb", "skipped: not installed")
    times = defaultdict(list)
    with bench.lab() as lab:
        publisher = lab.node(None, True, **ROOMY)
        plain = lab.database(publisher)
        publisher.installation.run("pgbench", "-i", "-q", "-s", bench.size(SCALE_OF_ONE_GB), plain.dsn)
        plain.sql(preparation)
        plain.close()
        published = lab.database(publisher, f"TEMPLATE {plain.name}")
        lab.link(published).publish()
        for tool in bench.in_turns(list(tools)):
            subscriber = lab.node(None, True, **ROOMY)
            pair = lab.link(published if tool == DDLREPL else plain, subscriber.admin)
            times[tool].append(seconds(tools[tool], pair, lab))
            assert pair.sub.value(ACCOUNTS) == pair.pub.value(ACCOUNTS)
            if tool == DDLREPL:
                pair.catch_up(seconds=PATIENCE)
                pair.sub.sql(f"DROP SUBSCRIPTION {pair.subscription}")
            subscriber.destroy()
    for tool in list(tools)[1:]:
        show_ratio(f"ddlrepl / {tool}", times[DDLREPL], times[tool])
