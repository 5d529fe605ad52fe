"""Which shard a key belongs to."""

from typing import Final

from shards.native import crc16, find_byte

_SLOTS: Final = 16384
_OPEN: Final = ord("{")
_CLOSE: Final = ord("}")


def key_slot(key: bytes) -> int:
    """The CRC16 slot of a key, or of its `{tag}` when it has one that is not empty."""
    start = find_byte(key, _OPEN, 0) + 1
    end = find_byte(key, _CLOSE, start) if start else 0
    if end <= start:
        start = 0
        end = len(key)
    return crc16(key, start, end) & (_SLOTS - 1)


def shard_of(key: bytes, shard_count: int) -> int:
    if shard_count == 1:
        return 0
    return key_slot(key) % shard_count
