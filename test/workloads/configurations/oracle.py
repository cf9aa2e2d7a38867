"""What a configuration promises, checked with pg_dump and the rows, and never with ddlrepl's own comparer."""

import re
from collections.abc import Callable

from harness import Pair
from harness.snapshot import differences

from .configuration import Configuration

STAND_INS = {"alice": "alices_stand_in", "bob": "bobs_stand_in"}

RELATIONS = """
SELECT oid::regclass::text FROM pg_class
WHERE relkind IN ('r', 'p', 'v', 'm') AND relnamespace::regnamespace::text = ANY (%s)
"""

# The stops that the manual asks for, each with the condition under which it may happen.
JUSTIFIED_STOPS: list[tuple[str, Callable[[Configuration], bool]]] = [
    (r"another definition|missed|already exists|has rows|could not send the view's rows", lambda c: c.is_partial),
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
        skipped = tuple(tag for tag in ("GRANT", "COMMENT") if configuration.skips(tag))
        return [line for line in text.splitlines() if not line.startswith(skipped)]

    return differences(pair.pub, pair.sub, relations, adjust=as_intended)
