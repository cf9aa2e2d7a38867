"""The others who read the publisher's changes, and what none of them may be sent."""

import re
from bisect import bisect_right
from typing import Any, Optional

from psycopg2.extensions import TRANSACTION_STATUS_INERROR

from harness import Pair
from harness.pair import Stuck

from .statements import SECRET

# The plain subscriber has beforehand the columns that the publisher's table may gain.
PLAIN_TABLE = "CREATE TABLE steady (id bigint PRIMARY KEY, n bigint, luck float8, spare float8, token uuid)"

MAY_WRITE_ROWS = re.compile(r"\b(INSERT INTO|UPDATE \S+ SET|DELETE FROM|TRUNCATE|AS SELECT|AS TABLE|SELECT id INTO) ")

DECODED_ROWS = r"""
SELECT (lsn - '0/0')::bigint, data FROM pg_logical_slot_get_changes('decoder', NULL, NULL)
WHERE data LIKE 'table %' AND data NOT LIKE 'table ddlrepl.%'
"""

LEAKS = """
SELECT encode(data, 'escape')
FROM pg_logical_slot_get_binary_changes('wiretap', NULL, NULL, 'proto_version', '1', 'publication_names', %s)
WHERE position(convert_to(%s, 'UTF8') IN data) > 0
"""


class Journal:
    """Stands in for a cursor, and notes where in the WAL each statement begins."""

    def __init__(self, cursor: Any, entries: list[tuple[int, str]]) -> None:
        self.connection = cursor.connection
        self.fetchall = cursor.fetchall
        self._cursor = cursor
        self._entries = entries

    def execute(self, statement: str) -> None:
        is_plain = re.match(r"\s*(BEGIN|SAVEPOINT|RELEASE|ROLLBACK|SELECT oid)", statement)
        if not is_plain and self.connection.info.transaction_status != TRANSACTION_STATUS_INERROR:
            self._cursor.execute("SELECT (pg_current_wal_insert_lsn() - '0/0')::bigint")
            self._entries.append((self._cursor.fetchone()[0], statement))
        self._cursor.execute(statement)


class Neighbours:
    """A plain subscriber and a test_decoding slot; and beside a secret, a slot that reads what the subscriber reads."""

    def __init__(self, pair: Pair, has_secret: bool) -> None:
        self._pub = pair.pub
        self._tapped = pair.publication if has_secret else None
        self._plain = Pair(pair.pub, pair.pub.node.admin, "plain")
        self._statements: list[tuple[int, str]] = []
        self._pub.query("CREATE PUBLICATION plain FOR TABLE steady")
        slots = {"plain": "pgoutput", "decoder": "test_decoding"} | ({"wiretap": "pgoutput"} if has_secret else {})
        for name, plugin in slots.items():
            self._pub.query("SELECT pg_create_logical_replication_slot(%s, %s)", name, plugin)
        self._plain.sub.query(
            f"""DELETE FROM steady; INSERT INTO steady (id) SELECT generate_series(1, 9);
                CREATE SUBSCRIPTION plain CONNECTION '{self._pub.dsn}' PUBLICATION plain
                WITH (create_slot = false, copy_data = false, enabled = false)"""
        )

    def watch(self, cursor: Any) -> Journal:
        return Journal(cursor, self._statements)

    def harm(self) -> Optional[str]:
        """The plain subscriber reads all changes at once, which costs less than following them."""
        self._plain.sub.query("ALTER SUBSCRIPTION plain ENABLE")
        try:
            self._plain.catch_up(seconds=20)
        except Stuck as stuck:
            return f"a plain subscriber has stopped: {stuck}"
        rows = "SELECT id, n FROM steady ORDER BY id"
        if self._plain.sub.query(rows) != self._pub.query(rows):
            return "a plain subscriber has other rows"
        starts = [position for position, _ in self._statements]
        for position, change in self._pub.query(DECODED_ROWS):
            before = bisect_right(starts, position)
            statement = self._statements[before - 1][1] if before else ""
            if not MAY_WRITE_ROWS.search(statement):
                return f"a slot has decoded a row that nobody wrote\n{change}\n{statement}"
        return None

    def leak(self) -> Optional[str]:
        return self._pub.value(LEAKS, self._tapped, SECRET) if self._tapped else None

    def leave(self) -> None:
        self._plain.sub.query("DROP SUBSCRIPTION plain")
        for slot in ["decoder", "wiretap"] if self._tapped else ["decoder"]:
            self._pub.query("SELECT pg_drop_replication_slot(%s)", slot)
