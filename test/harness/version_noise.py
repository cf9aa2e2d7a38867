"""How one schema reads differently in the dumps of two major versions.

Each rule applies only to servers on either side of the version that made the change, and removes no more than that.
"""

import re
from collections import defaultdict
from typing import Any

from .database import Database

# The version that made a change, and the patterns that it makes necessary with their replacements.
CHANGES: dict[int, list[tuple[str, Any]]] = {
    # The schema public got another owner, and lost a grant.
    15: [(r"^(ALTER|GRANT .* ON|REVOKE .* ON) SCHEMA public (OWNER TO|TO|FROM) (PUBLIC|postgres);$", "")],
    # An owner who gives up all privileges keeps MAINTAIN, which earlier versions could not take away.
    17: [
        (r",MAINTAIN", ""),
        (
            r"^REVOKE ALL( ON TABLE .*) FROM (.*);\nGRANT MAINTAIN\1 TO \2;$",
            r"REVOKE SELECT,INSERT,REFERENCES,DELETE,TRIGGER,TRUNCATE,UPDATE\1 FROM \2;",
        ),
    ],
    # NOT NULL constraints got names, and a child tells whether it has one by itself as well as from its parent.
    18: [
        (r"CONSTRAINT (\w+|\"[^\"]+\") NOT NULL", "NOT NULL"),
        (r"CREATE TABLE [^;]*\nINHERITS", lambda child: child[0].replace(" NOT NULL", "")),
    ],
}

# A version stamp that a server sets for itself, and that only its own pg_dump leaves out.
VERSION_STAMP = r"^ALTER .* SET \(pg_attver=\d+\);$|, pg_attver=\d+|pg_attver=\d+, "

# From this version on, a query on a single table is written without that table's name before each column.
FEWER_QUALIFIERS_SINCE = 16
QUALIFIER = re.compile(r"(?<![\w.\"])((?:[^\W\d]\w*|\"[^\"]+\")\.)(?=[\w\"*])")
SCHEMA_QUALIFIERS = "SELECT quote_ident(nspname) || '.' FROM pg_namespace"


def without_version_noise(
    older: Database, older_dump: list[str], newer: Database, newer_dump: list[str]
) -> tuple[list[str], list[str]]:
    """The two dumps, rewritten so that they are equal if the schemas are."""
    crossed = range(older.node.major + 1, newer.node.major + 1)

    def rewritten(dump: list[str]) -> list[str]:
        text = re.sub(VERSION_STAMP, "", "\n".join(dump), flags=re.M)
        for version in crossed:
            for pattern, replacement in CHANGES.get(version, []):
                text = re.sub(pattern, replacement, text, flags=re.M)
        return [line for line in text.splitlines() if line]

    older_dump, newer_dump = rewritten(older_dump), rewritten(newer_dump)
    if FEWER_QUALIFIERS_SINCE in crossed:
        older_dump = _with_columns_written_alike(older_dump, newer_dump, set(older.column(SCHEMA_QUALIFIERS)))
    return older_dump, newer_dump


def _with_columns_written_alike(older_dump: list[str], newer_dump: list[str], schemas: set[str]) -> list[str]:
    """Replace each older line with a newer one that differs from it only by leaving out qualifiers of columns."""
    newer_lines = defaultdict(list)
    for line in newer_dump:
        newer_lines[QUALIFIER.sub("", line)].append(line)

    def counterpart(line: str) -> str:
        candidates = newer_lines[QUALIFIER.sub("", line)]
        pattern = "".join(
            f"(?:{re.escape(piece)})?" if position % 2 and piece not in schemas else re.escape(piece)
            for position, piece in enumerate(QUALIFIER.split(line))
        )
        # Equal lines may stand in several views, so each candidate is used once, in the order of the dump.
        found = next((candidate for candidate in candidates if re.fullmatch(pattern, candidate)), None)
        if found is None:
            return line
        candidates.remove(found)
        return found

    return [counterpart(line) if QUALIFIER.search(line) else line for line in older_dump]
