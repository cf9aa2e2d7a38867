"""What translating for stock PostgreSQL adds to T-SQL statements."""

from collections import defaultdict
from contextlib import ExitStack

from harness import Installation, Lab, TranslatedPair

from .bench import DDLREPL, PATIENCE, PLAIN, Bench, show, show_ratio
from .statements import in_slices
from .tsql import _runner

ROUND = [
    """CREATE TABLE M{0} (Id INT IDENTITY PRIMARY KEY, Name NVARCHAR(20) NOT NULL CHECK (LEN(Name) > 0),
                          Made DATETIME2 DEFAULT SYSUTCDATETIME(), Active BIT DEFAULT 1)""",
    "ALTER TABLE M{0} ADD Amount MONEY",
    "CREATE INDEX ByName ON M{0} (Name) WHERE Active = 1",
    "CREATE VIEW V{0} AS SELECT Id, ISNULL(Amount, 0) AS Amount FROM M{0} WHERE Name LIKE 'a%'",
    "DROP VIEW V{0}",
    "DROP TABLE M{0}",
]
PROCEDURE = """CREATE PROCEDURE P{0} @id INT AS BEGIN
  UPDATE Stock SET Qty = Qty + {0} WHERE Id = @id
  IF @@ROWCOUNT = 0 INSERT Stock (Id, Qty) VALUES (@id, {0})
  SELECT * FROM Stock WHERE Id = @id
END"""


def _connect(lab: Lab, installation: Installation, product: str) -> TranslatedPair:
    """A publisher with a slot that nothing reads. A plain one does not load ddlrepl."""
    pair = TranslatedPair(lab, installation)
    if product == PLAIN:
        pair.pub.node.configure(shared_preload_libraries="babelfishpg_tds")
        pair.pub.node.restart()
        pair.tds.sql("CREATE DATABASE shop")
        pair.pub.sql("CREATE PUBLICATION app FOR ALL TABLES")
        pair.pub.query("SELECT pg_create_logical_replication_slot('plain', 'pgoutput')")
    else:
        pair.start().disable()
    return pair


def _compare(bench: Bench, label: str, batches: list[str], first: str = "") -> None:
    installation = bench.workspace.babelfish_installation
    if installation is None:
        return show("T-SQL", "skipped: BABELFISH_PG_CONFIG is not set")
    times = defaultdict(list)
    for _ in range(bench.rounds):
        with bench.lab() as lab, ExitStack() as stack:
            pairs = {product: _connect(lab, installation, product) for product in (PLAIN, DDLREPL)}
            for pair in pairs.values():
                pair.tsql(first)
            sessions = {name: stack.enter_context(pair.tds.session("shop")) for name, pair in pairs.items()}
            for product, taken in in_slices({name: _runner(s, batches) for name, s in sessions.items()}).items():
                times[product].append(taken)
            pairs[DDLREPL].enable()
            pairs[DDLREPL].catch_up(seconds=PATIENCE)
            assert pairs[DDLREPL].untranslated() == []
            assert pairs[DDLREPL].outcomes().count("applied") > len(batches)
    show_ratio(f"{label}: ddlrepl / plain statements", times[DDLREPL], times[PLAIN])


def translated_ddl(bench: Bench) -> None:
    """Capture, with translation, of 500 rounds of a table, a column, an index and a view, and their drops"""
    batches = [statement.format(number) for number in range(bench.size(500)) for statement in ROUND]
    _compare(bench, "capture with translation", batches)


def translated_routines(bench: Bench) -> None:
    """Capture, with translation, of 100 and of 1,000 procedures on one table, and of a new column in that table"""
    for count in (bench.size(100), bench.size(1000)):
        batches = [PROCEDURE.format(number) for number in range(count)] + ["ALTER TABLE Stock ADD Note VARCHAR(9)"]
        _compare(bench, f"{count} procedures", batches, "CREATE TABLE Stock (Id INT PRIMARY KEY, Qty INT)")
