"""What ddlrepl adds to T-SQL statements and to the rows of Babelfish tables."""

from collections import defaultdict
from collections.abc import Callable
from contextlib import ExitStack

from harness import BabelfishPair, Installation, Lab
from harness.babelfish import LOGIN, TdsSession

from .bench import DDLREPL, PATIENCE, PLAIN, Bench, replay_seconds, seconds, show, show_ratio
from .statements import in_slices, slice_of

OVER_TDS = "over TDS"

ORDERS = """
CREATE TABLE Orders (
  Id INT PRIMARY KEY, Customer NVARCHAR(20), Placed DATETIME2, Amount MONEY CHECK (Amount >= 0), State CHAR(1))"""


def _connect(lab: Lab, installation: Installation, product: str, before: str = "") -> BabelfishPair:
    """Two servers with the database shop and a disabled subscription. A plain pair does not load ddlrepl."""
    pair = BabelfishPair(lab, installation)
    for tds in (pair.pub_tds, pair.sub_tds):
        tds.sql(f"CREATE DATABASE shop\nGO\nUSE shop\nGO\n{before}")
    if product == PLAIN:
        for node in (pair.pub.node, pair.sub.node):
            node.configure(shared_preload_libraries="babelfishpg_tds")
            node.restart()
        pair.pub.sql("CREATE PUBLICATION app FOR ALL TABLES")
        pair.sub.sql(f"SET ROLE {LOGIN}; CREATE SUBSCRIPTION sub CONNECTION '{pair.pub.dsn}' PUBLICATION app")
    else:
        pair.start(route="tds" if product == OVER_TDS else "worker")
    pair.catch_up(seconds=PATIENCE)
    pair.disable()
    return pair


def _runner(session: TdsSession, batches: list[str]) -> Callable[[int], float]:
    return lambda number: seconds(session.run, slice_of(batches, number))


def tsql_ddl(bench: Bench) -> None:
    """Capture and replay of 1,000 rounds of CREATE TABLE with a key, ADD and DROP TABLE, in T-SQL"""
    installation = bench.workspace.babelfish_installation
    if installation is None:
        return show("T-SQL", "skipped: BABELFISH_PG_CONFIG is not set")
    one = ["CREATE TABLE M{} (Id INT PRIMARY KEY)", "ALTER TABLE M{} ADD V NVARCHAR(20)", "DROP TABLE M{}"]
    batches = [statement.format(number) for number in range(bench.size(1000)) for statement in one]
    capture, replay = defaultdict(list), defaultdict(list)
    for _ in range(bench.rounds):
        with bench.lab() as lab, ExitStack() as stack:
            pairs = {product: _connect(lab, installation, product) for product in (PLAIN, DDLREPL, OVER_TDS)}
            sessions = {name: stack.enter_context(pair.pub_tds.session("shop")) for name, pair in pairs.items()}
            for product, taken in in_slices({name: _runner(s, batches) for name, s in sessions.items()}).items():
                capture[product].append(taken)
            for product, route in ((DDLREPL, "worker"), (OVER_TDS, "tds")):
                replay[product].append(replay_seconds(pairs[product]))
                assert pairs[product].routes() == [route] * len(batches)
    show_ratio("capture: ddlrepl / plain statements", capture[DDLREPL], capture[PLAIN])
    show_ratio("replay in the worker: ddlrepl / plain statements", replay[DDLREPL], capture[PLAIN])
    show_ratio("replay over TDS: ddlrepl / plain statements", replay[OVER_TDS], capture[PLAIN])


def tsql_rows(bench: Bench) -> None:
    """Applying 200,000 inserts, updates and deletes each to a Babelfish table, in transactions of 100 rows"""
    installation = bench.workspace.babelfish_installation
    if installation is None:
        return show("T-SQL", "skipped: BABELFISH_PG_CONFIG is not set")
    starts = range(0, bench.size(200_000), 100)
    batches = [
        statement.format(first, first + 99)
        for statement in (
            "INSERT Orders SELECT n, N'someone', GETDATE(), n, 'n' FROM generate_series({}, {}) AS s (n)",
            "UPDATE Orders SET State = 'p' WHERE Id BETWEEN {} AND {}",
            "DELETE Orders WHERE Id > {} AND Id <= {}",
        )
        for first in starts
    ]
    times = defaultdict(list)
    with bench.lab() as lab:
        pairs = {product: _connect(lab, installation, product, ORDERS) for product in (PLAIN, DDLREPL)}
        for product in bench.in_turns(list(pairs)):
            pair = pairs[product]
            with pair.pub_tds.session("shop") as session:
                session.run(["TRUNCATE TABLE Orders", *batches])
            times[product].append(replay_seconds(pair))
            assert pair.sub_tds.sql("SELECT COUNT(*) FROM Orders WHERE State = 'p'", "shop") == str(len(starts))
    show_ratio("applying rows: ddlrepl / plain subscription", times[DDLREPL], times[PLAIN])
