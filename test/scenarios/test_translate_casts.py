"""Every cast between two types, and all arithmetic on two numbers, must give on the copy what it gives on Babelfish.

The values have many digits or lie at the edges of their types. A cast that fails on Babelfish has to fail on the
copy. TRANSLATE_CASES is a regular expression that chooses some of the expressions.
"""

import contextlib
import itertools
import os
import random
import re
import struct
from decimal import Decimal

import psycopg2
import pytest

from command import clone
from harness import SqlError
from test_translate_expressions import SEED

rng = random.Random(SEED)


def decimals(digits, scale, *edges):
    lengths = [rng.randint(1, digits) for _ in range(5)] + [digits] * 3
    seeded = [f"{Decimal(rng.randrange(-10**length + 1, 10**length)).scaleb(-scale):f}" for length in lengths]
    halves = ["0.5", "-2.5", "3.5", "255.5"] if scale else []
    return ["0", "1", "-1", "255", "256", *halves, *edges, *seeded]


def floats(*edges):
    return [*edges, *decimals(17, 9, "123456.78", "0.15", "0.00005", "1e15", "1e-7", "16777217", "-0.99999994")]


def quoted(texts):
    return [f"'{text}'" for text in texts.split("|")]


NUMERALS = quoted(
    "| |12| -7 |+5|255|256|1.5|-.5|1.23455|1e3|1,234.5|$-12.5|0x1F|1_000|1__0|true|FALSE|99999999999|abc|1 2|-|--1"
    "|214748.3648|922337203685477.5808|é新|新新新新新新"
)
DATES = quoted(
    "2024-02-29|2023-02-29|20240229|2/3/2024|13/2/2024|2024/2/3 4:05|2024-02-29 23:59:59.999|1999-12-31 23:59:59.5"
    "|2024-02-29 01:02:03.1234567|2024-02-29T01:02:03|2024-02-29T01:02:03.005|2024-02-29T01:02:03.1234560Z"
    "|2024-02-29T01:02:03+01:00|1752-12-31|2080-01-01 |never|n/a 1|10:00:01.5"
)
UUIDS = quoted("6F9619FF-8B86-D011-B42D-00C04FC964FF+|{6f9619ff-8b86-d011-b42d-00c04fc964ff}|6f9619ff")
MOMENTS = "1900-01-01|1999-12-31 23:59:59.5|2024-02-29 23:59:59.999|2024-03-05 00:07:29.998|1970-01-09 12:00:00.005"
MOMENTS += "|2079-06-06 09:59:59.999"
FAR = "|1753-01-01 01:02:03.004|9999-12-31 23:59:59.997"
BYTES = ["0x", "0x01", "0x4100", "0xFF80E9", "0x8000000001", "0x0102030405060708090A0B0C0D0E0F1011"]

NUMBERS = {
    "BIT": ["0", "1"],
    "TINYINT": ["0", "1", "7", "128", "255"],
    "SMALLINT": decimals(4, 0, "32767", "-32768"),
    "INT": decimals(9, 0, "2147483647", "-2147483648", "16777217", "214749", "65535"),
    "BIGINT": decimals(18, 0, "9223372036854775807", "-9223372036854775807", "9007199254740993", "922337203685478"),
    "DECIMAL(18, 2)": decimals(18, 2, "2147483647.99"),
    "NUMERIC(38, 20)": decimals(38, 20, "0.00005", "-1.00004999999999999999", "0.00000000000000000001"),
    "MONEY": decimals(18, 4, "922337203685477.5807", "-922337203685477.5807", "1677.7217", "0.005", "999.995"),
    "SMALLMONEY": decimals(9, 4, "214748.3647", "-214748.3648"),
    "REAL": floats("3.4e38", "1.2e-38"),
    "FLOAT": floats("1.7e308", "1e-300", "9007199254740993"),
}
TYPES = NUMBERS | {
    "VARCHAR(40)": NUMERALS + DATES + UUIDS,
    "NVARCHAR(MAX)": NUMERALS + DATES + UUIDS,
    "CHAR(40)": NUMERALS + DATES + UUIDS,
    "TEXT": NUMERALS + DATES + UUIDS,
    "VARBINARY(20)": BYTES,
    "BINARY(5)": BYTES[:-1],
    "UNIQUEIDENTIFIER": UUIDS[:2],
    "DATE": quoted("0001-01-01|1752-12-31|1900-01-01|2024-03-05|2079-06-07|9999-12-31"),
    "TIME": quoted("00:00|00:07:29.999|09:00:01.05|12:30:00.000001|23:59:59.999999"),
    "DATETIME": quoted(MOMENTS + FAR),
    "SMALLDATETIME": quoted(MOMENTS.rpartition("|")[0]),
    "DATETIME2": quoted(MOMENTS + FAR + "|0001-01-01|2024-03-05 01:02:03.123456|9999-12-31 23:59:59.999999"),
    "DATETIMEOFFSET": quoted("1999-12-31 23:59:59.5 +14:00|2024-03-05 01:02:03.123456 -08:00"),
}
TARGETS = [
    *TYPES,
    "VARCHAR(3)",
    "VARCHAR",
    "NCHAR(4)",
    "NVARCHAR(3)",
    "VARBINARY(2)",
    "TIME(0)",
    "DATETIME2(0)",
    "DATETIMEOFFSET(0)",
]
COLUMN = {name: "c_" + re.sub(r"\W", "", name).lower() for name in TYPES}
ROWS = max(map(len, TYPES.values()))
STYLES = [*range(15), *range(20, 26), *range(100, 115), 120, 121, 126, 127]


def for_all_pairs(form, sources=TYPES, targets=TARGETS):
    return [form.format(value=f"a.{COLUMN[source]}", type=target) for source in sources for target in targets]


def arithmetic():
    pairs = itertools.product([name for name in NUMBERS if name != "BIT"], repeat=2)
    forms = [*(f"{{}} {sign} {{}}" for sign in "+-*/%"), "IIF({0} < {1}, 1, IIF({0} = {1}, 2, 3))", "COALESCE({}, {})"]
    return [form.format(f"a.{COLUMN[a]}", f"b.{COLUMN[b]}") for a, b in pairs for form in forms]


FAMILIES = {
    "cast": for_all_pairs("CAST({value} AS {type})"),
    "try_cast": for_all_pairs("TRY_CAST({value} AS {type})")
    + for_all_pairs("TRY_CAST(+{value} AS {type})", ["REAL", "MONEY", "DECIMAL(18, 2)"], NUMBERS),
    "convert": for_all_pairs(
        "CONVERT({type}, {value})", targets=["VARCHAR(30)", "NCHAR(4)", "DATE", "TIME", "DATETIME"]
    )
    + for_all_pairs("TRY_CONVERT({type}, {value})", targets=["VARCHAR(MAX)", "DATE", "DATETIME"])
    + [
        f"CONVERT(VARCHAR(30), a.{column}, {style})"
        for column in ("c_datetime", "c_date", "c_time")
        for style in STYLES
    ]
    + [f"CONVERT(VARCHAR(30), a.c_money, {style})" for style in (0, 1, 2)]
    + [f"CONVERT(NVARCHAR(30), a.c_datetime2, {style})" for style in (112, 121, 126, 127)]
    + [
        f"CONVERT({name}, a.c_varchar40, {style})" for name in ("DATE", "DATETIME") for style in (20, 21, 101, 120, 121)
    ],
    "arithmetic": arithmetic()
    + [
        f"a.{moment} {sign} b.{COLUMN[n]}"
        for moment in ("c_datetime", "c_smalldatetime")
        for sign in "+-"
        for n in NUMBERS
    ]
    + [f"b.{COLUMN[name]} - a.c_datetime" for name in NUMBERS]
    + [f"{call}(a.{COLUMN[name]})" for call in ("ABS", "SIGN", "FLOOR", "CEILING", "-") for name in NUMBERS]
    + [f"ROUND(a.{COLUMN[name]}, 2)" for name in NUMBERS]
    + [
        "CAST(CAST(123456.78 AS REAL) AS DECIMAL(18, 2))",
        "CONVERT(MONEY, a.c_money * a.c_tinyint * (1 - b.c_real) / 100)",
    ],
}

# Only these may be without a translation. Most of them fail on Babelfish, or give NULL, whatever the value.
NUMBER = r"(bit|\w*int|decimal\d+|numeric\d+|\w*money|real|float)"
UNTRANSLATED = rf"""
    c_datetimeoffset | (char\w+|text)\ AS\ DATETIMEOFFSET | (real|float|text)\ AS\ (VAR)?BINARY
    | binary\d+\ AS\ (N?CHAR|TEXT|BINARY) | ^(SIGN|FLOOR|CEILING|-)\(a.c_bit
    | TRY_CAST.*(BINARY|binary|OFFSET) | TRY_CAST\(a.c_({NUMBER}|unique\w+)\ AS\ DATETIME2
    | TRY_CAST\(a.c_(unique|\w*date|time)\w*\ AS\ (SMALL|BIG)?INT
    | CONVERT.*binary | CHAR.*c_float | CONVERT\((DATE|TIME),\ a.c_({NUMBER}|text|unique\w+|date|time)\)
    | c_date,\ (8|14|24|108|114)\) | c_time,\ ([1-7]|1[0-2]|23|10[1-7]|11[0-2])\)
"""

# In these Babelfish lets a result wrap round that is too large for its type. The copy does not.
WRAPS = r"money [-+*] b.c_bigint|bigint [-+*] b.c_\w*money|(bigint|decimal\d+|numeric\d+) AS MONEY|time AS SMALLINT"
LARGEST_MONEY = Decimal("922337203685477.5807")

# Arithmetic on the copy may have room for a result that is too large for Babelfish.
OVERFLOWS = (
    psycopg2.errors.NumericValueOutOfRange,
    psycopg2.errors.DatetimeFieldOverflow,
    psycopg2.errors.CheckViolation,
)


def fill_table(pair):
    """Table A has each value of each type. Table B has them in a seeded order, for the second operand."""
    for table in "AB":
        columns = [list(itertools.islice(itertools.cycle([*values, "NULL"]), ROWS + 1)) for values in TYPES.values()]
        for column in columns if table == "B" else []:
            random.Random(f"{SEED} {column}").shuffle(column)
        rows = (f"INSERT {table} VALUES ({number}, {', '.join(row)})" for number, row in enumerate(zip(*columns)))
        pair.tsql(f"CREATE TABLE {table} (id INT PRIMARY KEY, {', '.join(f'{COLUMN[n]} {n}' for n in TYPES)})")
        pair.tsql("\n".join(rows))


def answers(session, view, ids):
    """The text of each row's answer, or the error that it gives."""
    query = f"SELECT id, answer FROM shop_dbo.{view}"
    with contextlib.suppress(psycopg2.Error):
        session.execute(query)
        return dict(session.fetchall())
    found = {}
    for number in ids:
        try:
            session.execute(f"{query} WHERE id = {number}")
            found.update(session.fetchall())
        except psycopg2.Error as error:
            found[number] = error
    return found


def session_that_gives_text(database, settings):
    session = database.connect()
    session.execute(f"SET TimeZone = UTC; SET bytea_output = hex; {settings}")
    as_text = psycopg2.extensions.new_type((16, 17, 700, 701, 1082, 1083, 1114, 1184, 1700), "T", lambda v, _: v)
    psycopg2.extensions.register_type(as_text, session)
    return session


def may_differ(family, case, wanted, got):
    if isinstance(got, psycopg2.errors.FeatureNotSupported):  # It has said that it cannot read the string as a date.
        return "DATETIME" in case
    if re.search(WRAPS, case) and (got is None or isinstance(got, OVERFLOWS) or abs(Decimal(got)) > LARGEST_MONEY):
        return True
    return family == "arithmetic" and isinstance(wanted, OVERFLOWS)


def are_alike(wanted, got, kind, copy):
    """Babelfish's text is read as the copy's type."""
    if isinstance(wanted, Exception) or isinstance(got, Exception) or None in (wanted, got):
        return isinstance(wanted, Exception) == isinstance(got, Exception) and (wanted is None) == (got is None)
    if wanted == got or kind in ("text", "character varying"):
        return wanted == got
    if kind == "real":
        return struct.pack("f", float(wanted)) == struct.pack("f", float(got))
    wanted = wanted.replace("0x", "\\x") if kind == "bytea" else wanted
    return copy.value(f"SELECT %s::{kind} = %s::{kind}", wanted, got)


@pytest.mark.once
@pytest.mark.parametrize("family", FAMILIES)
def test_copy_gives_what_babelfish_gives(unpublished, family):
    pair = unpublished
    cases = [case for case in FAMILIES[family] if re.search(os.environ.get("TRANSLATE_CASES", ""), case)]
    pair.tds.sql("CREATE DATABASE shop")
    fill_table(pair)
    with contextlib.suppress(SqlError):  # Babelfish has no cast between some types.
        pair.tsql(
            "\nGO\n".join(
                f"CREATE VIEW Q{n} AS SELECT a.id, {case} AS answer FROM A a"
                + " JOIN B b ON b.id = a.id" * ("b.c_" in case)
                for n, case in enumerate(cases)
            )
        )
    pair.publish(arguments="translate => true")
    clone(pair)
    accepted = set(pair.pub.column("SELECT viewname FROM pg_views WHERE schemaname = 'shop_dbo'"))
    assert len(accepted) > len(cases) / 2
    reasons = dict(pair.sub.query("SELECT split_part(identity, '.', 2), reason FROM ddlrepl.untranslated"))
    babelfish = session_that_gives_text(
        pair.pub, "SET search_path = shop_dbo, sys, pg_catalog; SET babelfishpg_tsql.sql_dialect = tsql"
    )
    copy = session_that_gives_text(pair.sub, "")

    faults = []
    for view, case in ((f"q{number}", case) for number, case in enumerate(cases) if f"q{number}" in accepted):
        if view in reasons:
            faults += [] if re.search(UNTRANSLATED, case, re.X) else [f"{case}: {reasons[view]}"]
            continue
        # Beyond its own values, a column only repeats them.
        source = next((name for name in TYPES if f"a.{COLUMN[name]}" in re.findall(r"a\.\w+", case)), "BIT")
        ids = range(ROWS + 1 if "b.c_" in case else len(TYPES[source]) + 1)
        wanted, got = answers(babelfish, view, ids), answers(copy, view, ids)
        kind = pair.sub.value(
            "SELECT atttypid::regtype FROM pg_attribute WHERE attrelid = %s::regclass AND attnum = 2", view
        )
        wrong = [
            f"{[*TYPES[source], 'NULL'][n % (len(TYPES[source]) + 1)]} gives {wanted[n]!r:.70} and {got[n]!r:.70}"
            for n in ids
            if not may_differ(family, case, wanted[n], got[n]) and not are_alike(wanted[n], got[n], kind, pair.sub)
        ]
        faults += [f"{case} ({len(wrong)}): {'; '.join(wrong[:3])}"] * bool(wrong)
    assert not faults, "\n".join([f"with TRANSLATE_SEED={SEED}", *faults])
