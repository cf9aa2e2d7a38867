"""Just enough of TDS for a bulk copy of integers. FreeTDS leaves out a closing token that Babelfish insists on."""

import socket
import struct

from .babelfish import LOGIN, PASSWORD, Tds

BATCH, BULK_LOAD, SIGN_IN, PRELOGIN = 0x01, 0x07, 0x10, 0x12


def _wide(text: str) -> bytes:
    return text.encode("utf-16-le")


def _login() -> bytes:
    """The fixed part has 94 bytes, and points to the texts that follow it."""
    password = bytes((byte << 4 & 0xFF | byte >> 4) ^ 0xA5 for byte in _wide(PASSWORD))
    pointers = texts = b""
    for text in (b"", _wide(LOGIN), password, *[b""] * 5, _wide("master")):
        pointers += struct.pack("<HH", 94 + len(texts), len(text) // 2)
        texts += text
    start = struct.pack("<III", 94 + len(texts), 0x74000004, 4096)  # the length, TDS 7.4 and the size of a packet
    return start + bytes(24) + pointers + bytes(22) + texts


def _batch(sql: str) -> bytes:
    return struct.pack("<IIHQI", 22, 18, 2, 0, 1) + _wide(sql)  # The header says that no transaction is open.


def bulk_copy(server: Tds, table: str, column: str, values: list[int], first: str) -> None:
    """Load one column of a table in master, in a session that runs `first` beforehand."""
    description = struct.pack("<BHIHBBB", 0x81, 1, 0, 1, 0x26, 4, len(column)) + _wide(column)
    rows = b"".join(struct.pack("<BBi", 0xD1, 4, value) for value in values)
    with socket.create_connection(("127.0.0.1", server.port)) as client, client.makefile("rb") as replies:
        for kind, body in (
            (PRELOGIN, struct.pack(">BHHBHHB6xB", 0, 11, 6, 1, 17, 1, 0xFF, 2)),  # a version, and no encryption
            (SIGN_IN, _login()),
            (BATCH, _batch(first)),
            (BATCH, _batch(f"INSERT BULK {table} ({column} INT)")),
            (BULK_LOAD, description + rows + b"\xfd" + bytes(12)),
        ):
            client.sendall(struct.pack(">BBHHBB", kind, 1, len(body) + 8, 0, 1, 0) + body)
            replies.read(int.from_bytes(replies.read(8)[2:4], "big") - 8)
