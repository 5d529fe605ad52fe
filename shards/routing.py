"""Which shard a key belongs to."""

from binascii import crc_hqx
from typing import Final

SLOTS: Final = 16384


def key_slot(key: bytes) -> int:
    """The CRC16 slot of a key, or of its `{tag}` when it has one that is not empty."""
    start = key.find(b"{")
    if start >= 0:
        end = key.find(b"}", start + 1)
        if end > start + 1:
            key = key[start + 1 : end]
    return crc_hqx(key, 0) & (SLOTS - 1)


def shard_of(key: bytes, shard_count: int) -> int:
    if shard_count == 1:
        return 0
    return key_slot(key) % shard_count
