"""What a database holds, as lines of text that can be compared."""

import difflib
import re
from collections.abc import Sequence

from .database import Database

ROW_DIGESTS = r"""
SET DateStyle = ISO; SET TimeZone = UTC; SET IntervalStyle = postgres; SET search_path = '';
SET extra_float_digits = 3; SET bytea_output = hex; SET client_encoding = UTF8;
SELECT format('SELECT %L, count(*), sum(hashtextextended(ROW(%s)::text COLLATE "C", 0)) FROM ONLY %s',
              'rows of ' || c.oid::regclass, string_agg(quote_ident(attname), ', ' ORDER BY attname), c.oid::regclass)
FROM pg_class c
JOIN pg_namespace n ON n.oid = relnamespace
LEFT JOIN pg_attribute ON attrelid = c.oid AND attnum > 0 AND NOT attisdropped
WHERE relkind = 'r' AND relpersistence = 'p' AND nspname !~ '^(pg_catalog|information_schema|ddlrepl)$' {only}
GROUP BY c.oid ORDER BY c.oid::regclass::text COLLATE "C" \gexec
"""

# How the same schema reads differently from one major version to the next.
VERSION_NOISE = [
    (r"^.* (ON|ALTER) SCHEMA public .*|^ALTER SCHEMA public .*", ""),  # 15 changed its owner and grants
    (r"CONSTRAINT (\w+|\"[^\"]+\") NOT NULL", "NOT NULL"),  # 18 names these
    (r"(?<![\w.])\w+\.(?=[\w\"])", ""),  # 16 qualifies fewer columns in views
    (r",MAINTAIN", ""),  # 17 added this privilege
    # A version stamp that the server sets for itself, and that only its own pg_dump leaves out.
    (r"^ALTER .* SET \(pg_attver=\d+\);$|, pg_attver=\d+|pg_attver=\d+, ", ""),
]


def schema_of(database: Database, dumper: Database, tables: Sequence[str] = ()) -> list[str]:
    """The schema as pg_dump of `dumper`'s installation shows it, without what stays local."""
    options = [
        "--schema-only",
        "--no-publications",
        "--no-subscriptions",
        "--exclude-schema=ddlrepl",
        "--encoding=UTF8",
    ]
    dump = dumper.node.installation.run("pg_dump", *options, *(f"--table={t}" for t in tables), database.dsn).stdout
    dump = re.sub(r"^CREATE USER MAPPING .*?;$", "", dump, flags=re.M | re.S)
    return [line for line in dump.splitlines() if line and not line.startswith(("--", "\\restrict", "\\unrestrict"))]


def rows_of(database: Database, tables: Sequence[str] = ()) -> list[str]:
    """A count and an order-free digest for each logged table."""
    oids = ", ".join(str(database.value("SELECT %s::regclass::oid", table)) for table in tables)
    return database.sql(ROW_DIGESTS.format(only=f"AND c.oid IN ({oids})" if tables else "")).splitlines()


def _without_version_noise(lines: list[str]) -> list[str]:
    for pattern, replacement in VERSION_NOISE:
        lines = [re.sub(pattern, replacement, line) for line in lines]
    # 18 also tells whether a child has NOT NULL by itself as well as from its parent.
    text = re.sub(r"CREATE TABLE [^;]*\nINHERITS", lambda child: child[0].replace(" NOT NULL", ""), "\n".join(lines))
    return [line for line in text.splitlines() if line]


def differences(left: Database, right: Database, tables: Sequence[str] = ()) -> list[str]:
    """A unified diff of two databases, or of some of their tables; empty when they are the same."""
    newer = max(left, right, key=lambda database: database.node.major)
    states = []
    for database in (left, right):
        schema = schema_of(database, newer, tables)
        if left.node.major != right.node.major:
            schema = _without_version_noise(schema)
        states.append(schema + rows_of(database, tables))
    return diff(*states)


def diff(publisher: list[str], subscriber: list[str]) -> list[str]:
    return list(difflib.unified_diff(publisher, subscriber, "publisher", "subscriber", lineterm="", n=2))
