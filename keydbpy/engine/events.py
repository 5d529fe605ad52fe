"""The classes of keyspace events."""

from typing import Final

# For an event that is sent whichever classes are on, as KeyDB sends that of a job's run.
ANY_CLASS: Final = 0
GENERIC: Final = 1 << 0
STRING: Final = 1 << 1
LIST: Final = 1 << 2
SET: Final = 1 << 3
HASH: Final = 1 << 4
ZSET: Final = 1 << 5
EXPIRED: Final = 1 << 6
EVICTED: Final = 1 << 7
STREAM: Final = 1 << 8
KEY_MISS: Final = 1 << 9
NEW_KEY: Final = 1 << 10
MODULE: Final = 1 << 11
