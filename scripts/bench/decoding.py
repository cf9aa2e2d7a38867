"""The cost of reading changes from a slot."""

from collections import defaultdict

from harness import Database

from .bench import DDLREPL, PLAIN, Bench, seconds, show, show_ratio, tables


def _decode(database: Database, slot: str, at_least: int, *options: str) -> None:
    query = "SELECT count(*) FROM pg_logical_slot_peek_binary_changes(%s, NULL, NULL, VARIADIC %s::text[])"
    assert database.value(query, slot, list(options)) >= at_least


def decoding(bench: Bench) -> None:
    """pgoutput on DML across 1,000 published tables, with DDL after each pass over them"""
    count, passes = bench.size(1000), 100
    script = "".join(
        f"""DO $$ BEGIN FOR i IN 0..{count - 1} LOOP EXECUTE format('INSERT INTO t%s VALUES ({number})', i); END LOOP;
            END $$;
            ALTER TABLE t0 ADD c{number} int; CREATE TABLE m (id int PRIMARY KEY); DROP TABLE m;"""
        for number in range(passes)
    )
    scopes = {"all tables": "FOR ALL TABLES", "a table list": "FOR TABLE " + ", ".join(f"t{n}" for n in range(count))}
    if bench.workspace.publisher_installation.major >= 15:
        scopes["a schema"] = "FOR TABLES IN SCHEMA public"
    for name, scope in scopes.items():
        with bench.lab() as lab:
            databases = {product: lab.database(lab.node()) for product in (PLAIN, DDLREPL)}
            for product, database in databases.items():
                database.sql(f"{tables(count)} CREATE PUBLICATION app {scope}")
                if product == DDLREPL:
                    database.sql("CREATE EXTENSION ddlrepl; SELECT ddlrepl.publish('app')")
                database.sql(f"SELECT pg_create_logical_replication_slot('slot', 'pgoutput'); {script}")
            times = defaultdict(list)
            for product in bench.in_turns([PLAIN, DDLREPL]):
                databases[product].close()  # pgoutput leaves callbacks behind in its session
                options = "proto_version", "1", "publication_names", "app"
                times[product].append(seconds(_decode, databases[product], "slot", count * passes, *options))
        show_ratio(f"publication of {name}: ddlrepl / plain", times[DDLREPL], times[PLAIN])


def plugin(bench: Bench) -> None:
    """The output plugin against wal2json's format 2, on 1 million rows"""
    if not bench.workspace.publisher_installation.has_library("wal2json"):
        return show("wal2json", "skipped: not installed")
    rows = bench.size(1_000_000)
    options: dict[str, list[str]] = {DDLREPL: [], "wal2json": ["format-version", "2"]}
    with bench.lab() as lab:
        database = lab.database()
        database.sql("CREATE TABLE t (id bigint PRIMARY KEY, name text, price numeric, at timestamptz, ok boolean)")
        for name in options:
            database.query("SELECT pg_create_logical_replication_slot(%s, %s)", name, name)
        insert = "INSERT INTO t SELECT g, md5(g::text), g / 100.0, now(), g % 2 = 0 FROM generate_series({}, {}) g;"
        database.sql("".join(insert.format(n, min(n + 9999, rows)) for n in range(1, rows + 1, 10_000)))
        times = defaultdict(list)
        for name in bench.in_turns(list(options)):
            times[name].append(seconds(_decode, database, name, rows, *options[name]))
    show_ratio("ddlrepl / wal2json", times[DDLREPL], times["wal2json"])
