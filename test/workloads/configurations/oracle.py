"""What a configuration promises, checked with pg_dump and the rows, and never with ddlrepl's own comparer."""

import re
from collections import Counter
from collections.abc import Callable

from harness import Database, Pair
from harness.snapshot import PLAIN_STYLES, differences

from .configuration import Configuration

STAND_INS = {"alice": "alices_stand_in", "bob": "bobs_stand_in"}

RELATIONS = """
SELECT oid::regclass::text FROM pg_class
WHERE relkind IN ('r', 'p', 'v', 'm') AND relnamespace::regnamespace::text = ANY (%s)
"""

TREES = """
SELECT (pg_identify_object(tableoid, oid, 0)).identity,
       ARRAY(SELECT (pg_identify_object(tableoid, relid, 0)).identity FROM pg_partition_tree(oid))
FROM pg_class WHERE relkind = 'p' AND NOT relispartition
"""

# The stops that the manual asks for, each with the condition under which it may happen.
JUSTIFIED_STOPS: list[tuple[str, Callable[[Configuration], bool]]] = [
    (r"another definition|missed|already exists|has rows|could not send the view's rows", lambda c: c.is_partial),
    (r"is entering the subscription, and differs", lambda c: c.is_partial),
    (r"permission denied for table", lambda c: c.via_root and c.majors[1] >= 16 and not c.preload[1]),
    (r"rule|already exists|would drop|depend|overlap|conflicts with", lambda c: c.skips("DROP TABLE")),
    (r"the new primary would reject UPDATE and DELETE", lambda c: c.majors[0] < 18 <= c.majors[1]),
    (r"binary", lambda c: "binary" in c.options),
]


def is_justified(error: str, configuration: Configuration) -> bool:
    return any(applies(configuration) and re.search(pattern, error) for pattern, applies in JUSTIFIED_STOPS)


def unintended_differences(pair: Pair, configuration: Configuration) -> list[str]:
    """With a partial scope or kept tables, only the publisher's relations in scope are compared."""
    relations = []
    if configuration.is_partial or configuration.skips("DROP TABLE"):
        relations = pair.pub.column(RELATIONS, ["public"] if configuration.is_partial else ["public", "other"])
        if missing := [name for name in relations if not pair.sub.has(name)]:
            return [f"the subscriber lacks {missing}"]
        if not relations:
            return []

    def as_intended(lines: list[str]) -> list[str]:
        text = "\n".join(lines)
        for role, stand_in in STAND_INS.items():
            text = text.replace(stand_in, role)
        if pair.sub.node.major < 15 <= pair.pub.node.major:  # Such a subscriber has no unlogged sequences.
            text = text.replace("CREATE UNLOGGED SEQUENCE", "CREATE SEQUENCE").replace("\n    LOGGED", "")
        skipped = tuple(tag for tag in ("GRANT", "COMMENT") if configuration.skips(tag))
        if configuration.skips("DROP TABLE"):  # Kept tables change the order of the dump.
            text = ";\n".join(sorted(re.sub(r"\n +ADD CONSTRAINT", " ADD CONSTRAINT", text + "\n").split(";\n")))
        return [line for line in text.splitlines() if not line.startswith(skipped)]

    lines = differences(pair.pub, pair.sub, relations, adjust=as_intended)
    return _beyond_kept_tables(pair, configuration, lines) if lines and configuration.skips("DROP TABLE") else lines


def _beyond_kept_tables(pair: Pair, configuration: Configuration, lines: list[str]) -> list[str]:
    """A skipped DROP keeps the foreign keys to its table, and a kept partition takes the root's rows in its bounds."""
    intended = [r"\+ALTER TABLE .* FOREIGN KEY "]
    for root, partitions in pair.pub.query(TREES) if configuration.via_root else []:
        has_kept_partition = any(name == root and len(tree) > len(partitions) for name, tree in pair.sub.query(TREES))
        if has_kept_partition and _rows_under(pair.pub, root) <= _rows_under(pair.sub, root):
            intended += [rf"[-+]rows of {re.escape(partition)}\|" for partition in partitions]
    changed = [line for line in lines[2:] if line.startswith(("-", "+"))]
    return lines if any(not re.match("|".join(intended), line) for line in changed) else []


def _rows_under(database: Database, root: str) -> Counter[str]:
    cursor = database.connect()
    cursor.execute(f"{PLAIN_STYLES} SELECT to_jsonb(t)::text FROM {root} t")
    return Counter(row for (row,) in cursor)
