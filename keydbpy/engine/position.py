"""A point in the replication stream, and how an AOF or a snapshot records it."""

import re
from typing import Final

_MARK: Final = re.compile(rb"#REPL:([0-9a-f]{40}):([0-9]{1,18}):([0-9]{1,4})\s*")


class Position:
    """The data is what `offset` bytes of the history with this id made it."""

    def __init__(self, history: bytes, offset: int, db: int) -> None:
        self.history: Final = history
        self.offset: Final = offset
        # The database that the stream has selected at this point.
        self.db: Final = db

    def mark(self) -> bytes:
        """An AOF annotation, which Redis skips. It holds until the next record."""
        return b"#REPL:%b:%d:%d\r\n" % (self.history, self.offset, self.db)

    def aux_fields(self) -> dict[bytes, bytes]:
        """For an RDB file, under Redis's names."""
        return {
            b"repl-stream-db": b"%d" % self.db,
            b"repl-id": self.history,
            b"repl-offset": b"%d" % self.offset,
        }


def position_in_mark(line: bytes) -> Position | None:
    """None for any other annotation."""
    match = _MARK.fullmatch(line)
    return None if match is None else Position(match[1], int(match[2]), int(match[3]))


def position_in_aux(fields: dict[bytes, bytes]) -> Position | None:
    parts = [fields.get(name, b"") for name in (b"repl-id", b"repl-offset", b"repl-stream-db")]
    return position_in_mark(b"#REPL:" + b":".join(parts))
