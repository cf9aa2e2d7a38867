"""What a database holds, as lines of text that can be compared."""

import difflib
import re
from collections.abc import Callable, Sequence
from contextlib import closing

from .database import Database
from .version_noise import without_version_noise
from .waiting import DEADLINE

PLAIN_STYLES = """
SET DateStyle = ISO; SET TimeZone = UTC; SET IntervalStyle = postgres; SET search_path = '';
SET extra_float_digits = 3; SET bytea_output = hex;
"""

ROW_DIGESTS = """
SELECT format('SELECT %L, count(*), sum(hashtextextended(ROW(%s)::text COLLATE "C", 0)) FROM ONLY %s',
              'rows of ' || c.oid::regclass, string_agg(quote_ident(attname), ', ' ORDER BY attname), c.oid::regclass)
FROM pg_class c
JOIN pg_namespace n ON n.oid = relnamespace
LEFT JOIN pg_attribute ON attrelid = c.oid AND attnum > 0 AND NOT attisdropped
WHERE relkind IN ('r', 'm') AND relispopulated AND relpersistence = 'p'
  AND nspname !~ '^(pg_catalog|information_schema|ddlrepl)$' {only}
GROUP BY c.oid ORDER BY c.oid::regclass::text COLLATE "C"
"""

# A setting for one database counts only in the database that is compared, whose name differs between the sides.
ROLES = """
SET TimeZone = UTC; SET client_encoding = UTF8;
SELECT 'role', to_jsonb(a) - 'oid', shobj_description(oid, 'pg_authid'),
  ARRAY(SELECT DISTINCT (roleid::regrole, admin_option)::text COLLATE "C" FROM pg_auth_members
        WHERE member = a.oid ORDER BY 1),
  ARRAY(SELECT (setdatabase <> 0, setconfig)::text
        FROM pg_db_role_setting LEFT JOIN pg_database d ON d.oid = setdatabase
        WHERE setrole = a.oid AND (setdatabase = 0 OR datname = current_database()) ORDER BY setdatabase)
FROM pg_authid a WHERE rolname !~ '^pg_' ORDER BY rolname
"""


def schema_of(database: Database, dumper: Database, tables: Sequence[str] = ()) -> list[str]:
    """The schema as pg_dump of `dumper`'s installation shows it, without what stays local."""
    options = [
        "--schema-only",
        "--no-publications",
        "--no-subscriptions",
        "--exclude-schema=ddlrepl",
        "--encoding=UTF8",
    ]
    dsn = f"{database.dsn} options='-c TimeZone=UTC -c bytea_output=hex'"  # pg_dump sets the other styles itself.
    dump = dumper.node.installation.run("pg_dump", *options, *(f"--table={t}" for t in tables), dsn).stdout
    dump = re.sub(r"^CREATE USER MAPPING .*?;$", "", dump, flags=re.M | re.S)
    return [line for line in dump.splitlines() if line and not line.startswith(("--", "\\restrict", "\\unrestrict"))]


def rows_of(database: Database, tables: Sequence[str] = ()) -> list[str]:
    """A count and an order-free digest for each logged table and each materialized view that is filled."""
    oids = ", ".join(str(database.value("SELECT %s::regclass::oid", table)) for table in tables)
    cursor = database.connect()
    with closing(cursor.connection):
        cursor.execute(f"SET lock_timeout = '{DEADLINE}s'; {PLAIN_STYLES}")
        cursor.execute(ROW_DIGESTS.format(only=f"AND c.oid IN ({oids})" if tables else ""))
        lines = []
        for (query,) in cursor.fetchall():
            cursor.execute(query)
            lines.append("|".join("" if value is None else str(value) for value in cursor.fetchone()))
    return lines


def roles_of(database: Database) -> list[str]:
    """Each role's attributes, password, comment, memberships and settings."""
    return database.sql(ROLES).splitlines()


def differences(
    left: Database,
    right: Database,
    tables: Sequence[str] = (),
    roles: bool = False,
    adjust: Callable[[list[str]], list[str]] = list,
) -> list[str]:
    """A unified diff of two databases or some of their tables, empty if they are the same. `adjust` edits a dump."""
    older, newer = sorted((left, right), key=lambda database: database.node.major)
    schemas = {database: adjust(schema_of(database, newer, tables)) for database in (older, newer)}
    if older.node.major != newer.node.major:
        schemas[older], schemas[newer] = without_version_noise(older, schemas[older], newer, schemas[newer])
    return diff(*(schemas[side] + rows_of(side, tables) + (roles_of(side) if roles else []) for side in (left, right)))


def diff(publisher: list[str], subscriber: list[str]) -> list[str]:
    return list(difflib.unified_diff(publisher, subscriber, "publisher", "subscriber", lineterm="", n=2))
