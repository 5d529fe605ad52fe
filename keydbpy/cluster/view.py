"""What the workers know of the cluster."""

import re
from collections.abc import Iterator, Mapping
from typing import Final, NamedTuple

from shards.routing import SLOTS

_RUN: Final = re.compile("1+")


def ranges_in(slots: int) -> Iterator[tuple[int, int]]:
    """The first and last of each run in a set of slots, which is an integer with a bit for each."""
    if slots:
        # As text, because shifting the integer for each of thousands of runs would copy it.
        lowest = (slots & -slots).bit_length() - 1
        for run in _RUN.finditer(f"{slots >> lowest:b}"[::-1]):
            yield lowest + run.start(), lowest + run.end() - 1


def slots_in(slots: int) -> Iterator[int]:
    for first, last in ranges_in(slots):
        yield from range(first, last + 1)


def span(first: int, last: int) -> int:
    """The set of the slots from one to the other."""
    return (2 << last) - (1 << first)


class Peer(NamedTuple):
    """A node as clients are told of it."""

    id: str
    ip: str
    port: int
    tls_port: int = 0
    hostname: str = ""

    def endpoint(self, kind: str) -> str:
        """Given the value of `cluster-preferred-endpoint-type`."""
        return self.ip if kind == "ip" else self.hostname or "?" if kind == "hostname" else ""

    def client_port(self, uses_tls: bool) -> int:
        return self.tls_port if uses_tls else self.port


class Standing(NamedTuple):
    # A replica has its primary's, and keeps it when it is promoted.
    shard: str
    # Empty for a primary.
    primary: str
    has_failed: bool


class View(NamedTuple):
    """Never changed, so any thread may read one."""

    myself: Peer
    # None on a primary.
    primary: Peer | None
    # The set of slots of each node that has any.
    owned: Mapping[Peer, int]
    # By slot, the other end.
    migrating: Mapping[int, Peer]
    importing: Mapping[int, Peer]
    is_up: bool
    # By id, every node, this one too.
    roster: Mapping[str, Standing] = {}

    @property
    def own_slots(self) -> int:
        return self.owned.get(self.myself, 0)

    @property
    def shard_slots(self) -> int:
        """Those of this node, or of its primary."""
        return self.owned.get(self.primary or self.myself, 0)

    def owners(self) -> list[Peer | None]:
        """By slot. It is built anew at each call."""
        owners: list[Peer | None] = [None] * SLOTS
        for peer, slots in self.owned.items():
            for first, last in ranges_in(slots):
                owners[first : last + 1] = [peer] * (last + 1 - first)
        return owners


# Until the node has read its file.
UNKNOWN: Final = View(Peer("", "", 0), None, {}, {}, {}, False)
