"""Which stripe a key belongs to, and which worker's shard a stripe does."""

from typing import Final

from shards.native import bit, item, tag_crc16

# A stripe has a lock of its own. With one lock for a whole shard, two workers would want the
# same one for every other request.
STRIPES: Final = 32

SLOTS: Final = 16384

_LAST_SLOT: Final = SLOTS - 1
_LAST_STRIPE: Final = STRIPES - 1


def key_slot(key: bytes) -> int:
    """The CRC16 slot of a key, or of its `{tag}` when it has one that is not empty."""
    return tag_crc16(key) & _LAST_SLOT


def stripe_of(key: bytes) -> int:
    return tag_crc16(key) & _LAST_STRIPE


def lock_of(key: bytes) -> int:
    """Its stripe's, as a mask."""
    return bit(stripe_of(key))


def locks_of(keys: list[bytes]) -> int:
    locks = 0
    for index in range(len(keys)):
        locks |= lock_of(item(keys, index))
    return locks


def owner_of(stripe: int, workers: int) -> int:
    """The worker whose shard the stripe is part of."""
    return stripe % workers
