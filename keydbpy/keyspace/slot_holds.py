"""The hash slots whose jobs must not run, because some of their keys may be on another node."""

import re
from collections.abc import Callable
from typing import Final, NamedTuple

# The journal's command: KEYDBPY.HOLD slot data. With no data, the hold ends.
RECORD: Final = b"KEYDBPY.HOLD"

_VERSION: Final = 1
_STORED: Final = re.compile(rb"%d ([0-9]{1,16})((?: \w{1,40}:\w{0,40})*)" % _VERSION)


class End(NamedTuple):
    """A node that keys have gone to or come from. Its shard says who may have succeeded it."""

    node: str
    shard: str


class SlotHold(NamedTuple):
    # Unix ms.
    since: int
    ends: tuple[End, ...]


def pack_hold(hold: SlotHold) -> bytes:
    ends = "".join([f" {end.node}:{end.shard}" for end in hold.ends])
    return f"{_VERSION} {hold.since}{ends}".encode()


def unpack_hold(data: bytes) -> SlotHold:
    """Safe for any bytes: raises `ValueError`."""
    parts = _STORED.fullmatch(data)
    if parts is None:
        raise ValueError("a slot's hold is damaged, or in a format that this server lacks")
    ends = [End(*end.split(":")) for end in parts[2].decode().split()]
    return SlotHold(int(parts[1]), tuple(ends))


class SlotHolds:
    """They are part of the data. A slot's entry changes with that slot's stripe held."""

    def __init__(self, in_cluster: bool) -> None:
        """Outside a cluster it stays empty, whatever a file or a primary says."""
        self.on_change: Callable[[int], None] = lambda slot: None
        self._in_cluster: Final = in_cluster
        self._by_slot: Final[dict[int, SlotHold]] = {}

    def of(self, slot: int) -> SlotHold | None:
        return self._by_slot.get(slot)

    def all(self) -> dict[int, SlotHold]:
        """From any thread."""
        return self._by_slot.copy()

    def put(self, slot: int, hold: SlotHold | None) -> None:
        if hold is None:
            self._by_slot.pop(slot, None)
        elif self._in_cluster:
            self._by_slot[slot] = hold
        self.on_change(slot)

    def clear(self, databases: list[int]) -> None:
        for slot in self.all() if 0 in databases else ():
            self.put(slot, None)
