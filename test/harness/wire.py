"""The very bytes that a publication's subscribers are sent."""

from .database import Database


class Wire:
    """A slot of its own, which records from now on."""

    def __init__(self, publisher: Database, publication: str) -> None:
        self._publisher = publisher
        self._publication = publication
        self._slot = f"wire_{publisher.name}_{publication}"
        publisher.query("SELECT pg_create_logical_replication_slot(%s, 'pgoutput')", self._slot)

    def bytes(self) -> bytes:
        query = """SELECT data FROM pg_logical_slot_peek_binary_changes(%s, NULL, NULL,
                   'proto_version', '1', 'publication_names', %s)"""
        self._publisher.query("SELECT txid_current()")  # A commit flushes the WAL.
        return b"".join(self._publisher.column(query, self._slot, self._publication))

    def found(self, *words: str) -> list[str]:
        """Those of the words that the stream has held. It must have held something."""
        stream = self.bytes()
        assert stream, "nothing was decoded"
        return [word for word in words if word.encode() in stream]
