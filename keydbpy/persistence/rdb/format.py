"""The numbers and names of the RDB format."""

from enum import Enum
from typing import Final

import anycrc  # type: ignore[import-untyped]

# What we write: the newest that KeyDB, and Redis from 5 on, can read.
VERSION: Final = 9
# Redis 7.0's, which has functions and a stream's counters. It is what replicas get.
REPLICA_VERSION: Final = 10
# The first that holds all of a stream. Only a stream's `DUMP` payload uses it.
STREAM_VERSION: Final = 11
FIRST_WITH_CHECKSUM: Final = 5
# Type numbers above 21 mean different things in Redis's files and in Valkey's.
FIRST_VALKEY_VERSION: Final = 80

STRING: Final = 0
LIST: Final = 1
SET: Final = 2
ZSET_TEXT: Final = 3
HASH: Final = 4
ZSET: Final = 5
MODULE: Final = 7
HASH_ZIPMAP: Final = 9
LIST_ZIPLIST: Final = 10
SET_INTSET: Final = 11
ZSET_ZIPLIST: Final = 12
HASH_ZIPLIST: Final = 13
LIST_QUICKLIST: Final = 14
STREAM: Final = 15
HASH_LISTPACK: Final = 16
ZSET_LISTPACK: Final = 17
LIST_QUICKLIST_2: Final = 18
STREAM_2: Final = 19
SET_LISTPACK: Final = 20
STREAM_3: Final = 21
VALKEY_HASH: Final = 22
# Redis 8.6 added the ids that make `XADD` idempotent, and 8.8 the entries that `XNACK` released.
STREAM_4: Final = 26
STREAM_5: Final = 27
KEYDB_JOB: Final = 64
# Ours, in `DUMP` payloads only. In a file a job is an aux field, which other servers skip.
JOB: Final = 200

SLOT_INFO: Final = 244
FUNCTION: Final = 245
FUNCTION_PRERELEASE: Final = 246
MODULE_DATA: Final = 247
IDLE: Final = 248
FREQUENCY: Final = 249
AUX: Final = 250
SIZES: Final = 251
DEADLINE_MS: Final = 252
DEADLINE_SECONDS: Final = 253
SELECT: Final = 254
END: Final = 255
REFUSED_OPCODES: Final = {
    243: "a module's data about a key (Redis), or a cluster slot that is half imported (Valkey)",
    FUNCTION_PRERELEASE: "a function from a release candidate of Redis 7.0",
}

# The version of our own aux fields.
EXTENSIONS: Final = 1
AUX_EXTENSIONS: Final = b"keydbpy-format"
AUX_VERSION: Final = b"keydbpy-ver"
AUX_JOB: Final = b"keydbpy-job"
AUX_DEAD_LETTER: Final = b"keydbpy-dead"
AUX_SLOT_HOLD: Final = b"keydbpy-hold"
AUX_FUNCTION: Final = b"keydbpy-function"
# These follow the value that they belong to.
AUX_STREAM: Final = b"keydbpy-stream"
AUX_RECEIPTS: Final = b"keydbpy-receipts"
AUX_MEMBER: Final = b"keydb-subexpire-key"
AUX_MEMBER_DEADLINE: Final = b"keydb-subexpire-when"

_CRC64: Final = anycrc.Model("CRC64-REDIS")


class Audience(Enum):
    """Who must be able to load what is saved."""

    # KeyDB too, and Redis from 5 on.
    EVERY_SERVER = 1
    # The same, unless a stream has had an entry deleted.
    EVERY_SERVER_IF_HARMLESS = 2
    # Redis from 7 on, which must lose nothing that it has a place for.
    REPLICA = 3
    # The servers that have a place for all of one value.
    PAYLOAD = 4


class RdbError(Exception):
    """The bytes are damaged, or hold something that this server has no type for."""


class CannotHoldError(RdbError):
    """Another server's data that is sound, for all we know, and that the message names."""

    def __init__(self, what: str) -> None:
        super().__init__(f"this server cannot hold {what}")


def crc64(data: bytes, so_far: int = 0) -> int:
    return int(_CRC64.calc(data, so_far))
