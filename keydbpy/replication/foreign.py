"""What a Redis, Valkey or KeyDB could not copy from this server.

Redis skips a command that it does not know, with the whole transaction around it, and goes on
as if nothing had happened. So it is refused, or dropped before it gets such a record.
"""

import re

from keydbpy.keyspace.keyspace import Keyspace
from keydbpy.log import shown
from keydbpy.persistence.rdb.payload import is_beyond_redis
from keydbpy.protocol.parser import ProtocolError
from keydbpy.replication.applier import stream_parser

TOO_OLD = "KeyDB lacks commands of Redis 7 that this server's stream may hold"

# A cheap test for the stream's bytes, so that most are never parsed.
_SUSPECT = re.compile(rb"\n(?:keydb|pexpiremember|persist|bitop|restore)", re.IGNORECASE)


def obstacle_at(keyspace: Keyspace) -> str | None:
    """Why the data cannot be copied as it is now. Call it with every lock held."""
    tables = [table for stripe in keyspace.stripes for table in stripe.tables]
    if any(table.job_count for table in tables):
        return "this server holds scheduled jobs, which only keydbpy can replicate"
    if any(table.member_deadline_count for table in tables):
        return "this server holds member deadlines, which only keydbpy can replicate"
    return None


def obstacle_in(records: bytes) -> str | None:
    """Why these bytes cannot be passed on. A replica's offset may put their start anywhere."""
    if _SUSPECT.search(records) is None:
        return None
    parser = stream_parser()
    parser.feed(records)
    try:
        while (args := parser.next()) is not None:
            if _is_extension(args):
                return f"it is not keydbpy, and cannot apply this server's {shown(args[0].upper())}"
    except ProtocolError:
        return "its offset is inside a record"
    return None


def _is_extension(args: list[bytes]) -> bool:
    match args[0].upper():
        case b"PERSIST":
            return len(args) > 2
        case b"BITOP":
            return len(args) > 1 and args[1].upper() in (b"LSHIFT", b"RSHIFT")
        case b"RESTORE":
            return len(args) > 3 and is_beyond_redis(args[3])
        case name:
            return name.startswith((b"KEYDB", b"PEXPIREMEMBER"))
