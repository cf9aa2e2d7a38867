"""What a translated copy pays for taking writes as Babelfish does, for OPENJSON, and for comparing its views."""

from collections import defaultdict
from collections.abc import Iterator

from harness import TranslatedPair

from .bench import PATIENCE, Bench, command, seconds, show, show_ratio

PLAIN_TWIN = "CREATE TABLE plain (LIKE t); CREATE UNIQUE INDEX ON plain (id);"


def _copy_of(bench: Bench, script: str) -> Iterator[TranslatedPair]:
    """Gives the pair once, unless there is no Babelfish."""
    installation = bench.workspace.babelfish_installation
    if installation is None:
        return show("T-SQL", "skipped: BABELFISH_PG_CONFIG is not set")
    with bench.lab() as lab:
        pair = TranslatedPair(lab, installation).start()
        pair.tsql(script)
        assert pair.untranslated() == []
        yield pair


def _own_writes(bench: Bench, columns: str, values: str) -> None:
    for pair in _copy_of(bench, f"CREATE TABLE T ({columns})"):
        pair.sub.sql(PLAIN_TWIN)
        for rows in bench.sizes(20_000):
            times = defaultdict(list)
            for table in bench.in_turns(["plain", "t"]):
                insert = f"INSERT INTO {table} SELECT {values} FROM generate_series(1, {rows}) n"
                times[table].append(seconds(pair.sub.query, insert))
                pair.sub.sql(f"TRUNCATE {table}")
            show_ratio(f"{rows:,} rows: translated / plain table", times["t"], times["plain"])


def column_triggers(bench: Bench) -> None:
    """Inserts on a copy, into a table with two limited columns and a rounded one, beside one without the triggers"""
    _own_writes(bench, "Id INT PRIMARY KEY, Level TINYINT, Price MONEY, Made SMALLDATETIME", "n, n % 100, n, now()")


def padded_indexes(bench: Bench) -> None:
    """Inserts on a copy, into a table with a key of VARCHAR, beside one with a plain unique index"""
    _own_writes(bench, "Id VARCHAR(20) PRIMARY KEY, V INT", "'key ' || n, n")


def translated_views(bench: Bench) -> None:
    """What 10 and 100 views of 1,000 rows add to diff --data, beside reading them once on Babelfish"""
    table = """CREATE TABLE T (Id INT PRIMARY KEY, Name NVARCHAR(20), Amount MONEY)
               INSERT T SELECT n, N'someone', n FROM generate_series(1, 1000) AS s (n)"""
    view = "CREATE VIEW V{0} AS SELECT Id, UPPER(Name) AS Name, ISNULL(Amount, 0) + {0} AS Amount FROM T"
    for count in bench.sizes(10):
        for pair in _copy_of(bench, table):
            pair.tsql("\nGO\n".join(map(view.format, range(count))))
            pair.catch_up(seconds=PATIENCE)
            reads = [f"SELECT * FROM V{number}" for number in range(count)]
            reading, comparing = [], []
            with pair.tds.session("shop") as session:
                for _ in range(bench.rounds):
                    reading.append(seconds(session.run, reads))
                    without = seconds(command, pair, "diff", "--data", "--ignore=shop_dbo.v*")
                    comparing.append(seconds(command, pair, "diff", "--data") - without)
            show_ratio(f"{count} views: comparing / reading", comparing, reading)


def openjson(bench: Bench) -> None:
    """Reading 1,000 and 10,000 documents through a view with OPENJSON on a copy, beside the same view on Babelfish"""
    document = '[{"n": 1, "name": "first"}, {"n": 2, "name": "second"}, {"n": 3, "name": "third"}]'
    view = "CREATE VIEW V AS SELECT j.* FROM T CROSS APPLY OPENJSON(Doc) WITH (n INT, name NVARCHAR(20)) j"
    read = "SELECT sum(n), count(name) FROM v"
    for count in bench.sizes(1000):
        rows = f"INSERT T SELECT n, N'{document}' FROM generate_series(1, {count}) AS s (n)"
        for pair in _copy_of(bench, f"CREATE TABLE T (Id INT PRIMARY KEY, Doc NVARCHAR(MAX))\n{rows}\nGO\n{view}"):
            on_babelfish, on_copy = [], []
            with pair.tds.session("shop") as session:
                for _ in range(bench.rounds):
                    on_babelfish.append(seconds(session.run, [read]))
                    on_copy.append(seconds(pair.sub.query, read))
            show_ratio(f"{count:,} documents: copy / Babelfish", on_copy, on_babelfish)
