"""Translated routines and triggers must do what Babelfish does.

Those of library.sql are run on both servers, in a seeded order and with seeded arguments. Their answers, their errors
and the tables are compared. TRANSLATE_SEED chooses another order and other values.
"""

import os
import random
import re
from pathlib import Path

import psycopg2
import pytest

from command import clone, diff

LIBRARY = Path(__file__).with_name("library.sql").read_text()
USES = re.findall(r"^-- (scalar|rows|select|call|write): (.*)", LIBRARY, re.M)
RUNS_OF_EACH = 8
TABLES = {
    "Book": "Id, Name, Shelf, Copies, Price, Revision",
    "Desk.Loan": "Id, BookId, Reader, Days, YEAR(Due) * 10000 + MONTH(Due) * 100 + DAY(Due)",
    "Journal": "What, Number",
    "Tally": "Name, Total, Edits",
}
VALUES = {
    "number": ["NULL", "0", "1", "1", "2", "3", "4", "5", "7", "9"],
    "word": ["NULL", "''", "'a'", "'A '", "'ann'", "'bob'", "'b2'", "'Emma'", "'annabelle lee'"],
    "amount": ["NULL", "0", "2.5", "-1.26", "19.99995"],
}


def on_copy(name):
    return name.replace("Desk.", "shop_desk.")


def write_call(form, use, draw):
    """The same call in T-SQL and in PostgreSQL's SQL."""
    if form == "write":
        statement = re.sub(r"\{(\w+)\}", lambda kind: draw(kind[1]), use)
        return statement, statement
    name, kinds = re.fullmatch(r"(.*)\((.*)\)", use).groups()
    before, after, tsql, plain = "", "", [], []
    for kind in filter(None, kinds.split(", ")):
        if kind == "output":
            before, after = "DECLARE @out INT = 1; ", "; SELECT @out"
            tsql.append("@out OUTPUT")
            plain.append("1")
        elif kind == "list":
            rows = [f"({number}, CAST({draw('word')} AS VARCHAR(5)))" for number in (1, 3, 20)]
            before = f"DECLARE @list dbo.IdList; INSERT @list VALUES {', '.join(rows)}; "
            tsql.append("@list")
            plain.append(f"ARRAY[{', '.join(rows)}]::idlist[]")
        else:
            tsql.append(draw(kind))
            plain.append(tsql[-1])
    arguments, call = ", ".join(tsql), f"{on_copy(name)}({', '.join(plain)})"
    if form == "scalar":
        return f"SELECT dbo.{name}({arguments})", f"SELECT {call}"
    if form == "rows":
        return f"SELECT * FROM {name}({arguments}) ORDER BY 1", f"SELECT * FROM {call} ORDER BY 1"
    return f"{before}EXEC {name} {arguments}{after}", f"CALL {call}" if form == "call" else f"SELECT * FROM {call}"


def tidy(rows):
    """FreeTDS prints numbers with other zeros than Python does."""
    return [re.sub(r"(?<![^|])(-?\d+\.\d+)(?![^|])", lambda number: str(float(number[1])), row) for row in rows]


def answers_of_babelfish(pair, statements):
    handler = "SELECT 'error', ERROR_NUMBER(); IF @@TRANCOUNT > 0 ROLLBACK"
    batches = [f"BEGIN TRY {sql} END TRY BEGIN CATCH {handler} END CATCH\nGO\nSELECT '#'\nGO\n" for sql in statements]
    printed = pair.tsql("SELECT '#'\nGO\n" + "".join(batches))
    return [tidy(answer.split("\n")[1:-1]) for answer in printed.split("#")[1:-1]]


def answer_of_copy(session, sql):
    try:
        session.execute(sql)
    except psycopg2.Error as error:
        assert not error.pgcode.startswith("42"), error
        caught = (error.pgcode, error.diag.message_primary, error.diag.message_detail)
        session.execute("SELECT 'error', ddlrepl_tsql.caught(%s, %s, %s, '', 0) -> 'number'", caught)
    rows = session.fetchall() if session.description else []
    return tidy("|".join("NULL" if value is None else str(value) for value in row) for row in rows)


def compare(pair, seed):
    chance = random.Random(seed)
    calls = [write_call(*use, lambda kind: chance.choice(VALUES[kind])) for use in USES for _ in range(RUNS_OF_EACH)]
    chance.shuffle(calls)
    reads = [f"SELECT {columns} FROM {table}" for table, columns in TABLES.items()]
    calls += [(sql, re.sub(r"(YEAR|MONTH|DAY)\(", r"extract(\1 FROM ", on_copy(sql))) for sql in reads]
    session = pair.sub.connect()
    wanted = answers_of_babelfish(pair, [tsql for tsql, _ in calls])
    assert len(wanted) == len(calls)
    differences = []
    for (tsql, sql), answer in zip(calls, wanted):
        order = sorted if tsql in reads else list
        if order(found := answer_of_copy(session, sql)) != order(answer):
            differences.append(f"{tsql}: {answer} on Babelfish, {found} on the copy")
    assert not differences, f"seed {seed}:\n" + "\n".join(differences[:10])
    errors = sum(answer[0].startswith("error|") for answer in wanted if answer)
    assert 0 < errors < len(calls) / 4


@pytest.mark.parametrize("way", ["statements", "clone"])
def test_routines_do_what_they_do_on_babelfish(unpublished, way):
    pair = unpublished
    if way == "statements":
        pair.start().tsql(LIBRARY)
    else:
        pair.tds.sql("CREATE DATABASE shop")
        pair.tsql(LIBRARY)
        pair.publish(arguments="translate => true")
        clone(pair)
    pair.pub.sql("SELECT ddlrepl.sync_sequences()")
    pair.catch_up()
    assert pair.sub.query("SELECT identity, reason FROM ddlrepl.untranslated") == []
    diff(pair, "--data")
    pair.disable()
    compare(pair, f"{way} {os.environ.get('TRANSLATE_SEED', 0)}")
