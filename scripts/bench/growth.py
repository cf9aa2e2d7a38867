"""Costs that could grow faster than the work. A cost that is linear has the same ratio at a tenth of the size."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

from .bench import DDLREPL, PLAIN, Bench, connect, replay_seconds, seconds, settle, show_ratio, tables
from .statements import migrations


@dataclass
class Work:
    """The scripts for one size. All but `timed` are preparations."""

    timed: str
    before: str = ""
    with_ddlrepl: str = ""
    on_subscriber: str = ""
    scope: str = "FOR ALL TABLES"
    is_repeatable: bool = True  # `timed` leaves the schema as it has found it.


def _time_rounds(bench: Bench, work: Work, rounds: int, times: dict[str, list[float]]) -> None:
    """Adds to `times` those of some rounds on the same new servers."""
    with bench.lab() as lab, bench.lab() as plain_lab:
        for node in (lab.publisher, lab.subscriber, plain_lab.publisher):
            node.configure(max_locks_per_transaction=2048)
            node.restart()
        pair = connect(lab, DDLREPL, work.before, work.scope)
        sides = {PLAIN: connect(plain_lab, PLAIN, work.before, work.scope), "capture": pair}
        pair.pub.sql(work.with_ddlrepl)
        pair.sub.sql(work.on_subscriber)
        replay_seconds(pair)
        for _ in range(rounds):
            for side in sides.values():
                settle(side)
                side.both("VACUUM")
            for name in sorted(sides, reverse=len(times[PLAIN]) % 2 == 1):
                times[name].append(seconds(sides[name].pub.sql, work.timed))
            if work.scope:  # Otherwise tables join the publication, and replay is mostly their copies.
                times["replay"].append(replay_seconds(pair))


def _measure(bench: Bench, what: str, full_size: int, work_for: Callable[[int], Work]) -> None:
    for size in bench.sizes(full_size // 10):
        work = work_for(size)
        times: dict[str, list[float]] = defaultdict(list)
        while len(times[PLAIN]) < bench.rounds:
            _time_rounds(bench, work, bench.rounds if work.is_repeatable else 1, times)
        for side in list(times)[1:]:
            show_ratio(f"{side}, {size:,} {what}: ddlrepl / plain", times[side], times[PLAIN])


def wide_tables(bench: Bench) -> None:
    """Creating and dropping two tables whose columns all have defaults"""

    def work(count: int) -> Work:
        columns = ", ".join(f"c{number} int DEFAULT {number} + 1" for number in range(count))
        return Work(f"CREATE TABLE wide (id int PRIMARY KEY, {columns});\nDROP TABLE wide;\n" * 2)

    _measure(bench, "columns", 1200, work)


def add_tables(bench: Bench) -> None:
    """ALTER PUBLICATION ... ADD TABLE, for one table at a time"""

    def work(count: int) -> Work:
        adds = "".join(f"ALTER PUBLICATION app ADD TABLE t{number};\n" for number in range(count))
        return Work(adds, before=tables(count), scope="", is_repeatable=False)

    _measure(bench, "tables", 1500, work)


def partitions(bench: Bench) -> None:
    """A new column, an index and a column with a volatile default, on a table with many partitions"""

    def work(count: int) -> Work:
        table = "CREATE TABLE p (id int PRIMARY KEY) PARTITION BY LIST (id);\n"
        table += "".join(f"CREATE TABLE p{n} PARTITION OF p FOR VALUES IN ({n});\n" for n in range(count))
        timed = "ALTER TABLE p ADD v int; CREATE INDEX ON p (v); ALTER TABLE p ADD luck float8 DEFAULT random()"
        return Work(timed, before=f"{table} INSERT INTO p SELECT generate_series(0, {count - 1});", is_repeatable=False)

    _measure(bench, "partitions", 2000, work)


def grants(bench: Bench) -> None:
    """GRANT and REVOKE on all tables of a schema"""
    timed = "GRANT ALL ON ALL TABLES IN SCHEMA public TO bob; REVOKE ALL ON ALL TABLES IN SCHEMA public FROM bob"
    _measure(bench, "tables", 10_000, lambda count: Work(timed, before=tables(count)))


def long_transaction(bench: Bench) -> None:
    """One transaction that creates functions and comments on them"""

    def work(count: int) -> Work:
        pair = "CREATE FUNCTION f{0}() RETURNS int RETURN {0};\nCOMMENT ON FUNCTION f{0}() IS 'f';\n"
        return Work(f"BEGIN;\n{''.join(map(pair.format, range(count // 2)))}COMMIT", is_repeatable=False)

    _measure(bench, "statements", 50_000, work)


def publications(bench: Bench) -> None:
    """300 rounds of CREATE, ALTER and DROP TABLE, with many publications"""

    def work(count: int) -> Work:
        before = tables(count) + "".join(f"CREATE PUBLICATION p{n} FOR TABLE t{n};\n" for n in range(count))
        publish = "SELECT count(ddlrepl.publish(pubname)) FROM pg_publication WHERE pubname <> 'app'"
        return Work(migrations(bench.size(300)), before=before, with_ddlrepl=publish)

    _measure(bench, "publications", 100, work)


def hidden_columns(bench: Bench) -> None:
    """A new column and its removal, on each of many tables that have a hidden column"""

    def work(count: int) -> Work:
        hide = "SELECT count(ddlrepl.hide_columns('app', oid, '{v}')) FROM pg_class WHERE relname ~ '^t[0-9]+$'"
        timed = "".join(f"ALTER TABLE t{n} ADD w int;\nALTER TABLE t{n} DROP w;\n" for n in range(count))
        listed = ", ".join(f"t{number}" for number in range(count))
        return Work(timed, before=tables(count), with_ddlrepl=hide, scope=f"FOR TABLE {listed}")

    _measure(bench, "tables", 1000, work)


def needs(bench: Bench) -> None:
    """New tables in a published schema, each of which needs a type from outside it"""

    def work(count: int) -> Work:
        types = "".join(f"CREATE TYPE e{number} AS ENUM ('a');\n" for number in range(count))
        timed = "".join(f"CREATE TABLE s.t{n} (id int PRIMARY KEY, v e{n});\n" for n in range(count))
        return Work(timed, before=f"CREATE SCHEMA s; {types}", scope="FOR TABLES IN SCHEMA s", is_repeatable=False)

    _measure(bench, "types", 1000, work)


def rules(bench: Bench) -> None:
    """The same statements, with many rules that match none of them"""

    def work(count: int) -> Work:
        add = (
            f"SELECT count(ddlrepl.add_rule('skip', object => 'other' || n || '.*')) FROM generate_series(1, {count}) n"
        )
        return Work(migrations(bench.size(300)), on_subscriber=add)

    _measure(bench, "rules", 1000, work)


def owners(bench: Bench) -> None:
    """The same statements, in a database where many roles own something"""

    def work(count: int) -> Work:
        schemas = "".join(f"CREATE ROLE o{n}; CREATE SCHEMA AUTHORIZATION o{n};\n" for n in range(count))
        return Work(migrations(bench.size(300)), before=schemas)

    _measure(bench, "owners", 100, work)


def roles(bench: Bench) -> None:
    """The same statements, in a publication that carries many roles"""

    def work(count: int) -> Work:
        before = "".join(f"CREATE ROLE r{number};\n" for number in range(count))
        publish = "SELECT ddlrepl.publish('app', roles => true)"
        return Work(migrations(bench.size(300)), before=before, with_ddlrepl=publish)

    _measure(bench, "roles", 1000, work)
