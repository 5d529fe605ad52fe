"""The bus's connections. Each pair of nodes has two: one dialled by either."""

from collections import Counter
from typing import Final, Protocol

from keydbpy.cluster.framing import Framer
from keydbpy.cluster.member import Member
from keydbpy.cluster.timing import Timing
from keydbpy.log import log

# Accepted links that no member has yet used.
MAX_ANONYMOUS: Final = 1024
DEFAULT_SEND_LIMIT: Final = 2**30
_LEAST_PATIENCE_MS: Final = 10_000


class Wire(Protocol):
    """A connection. No method waits, fails or calls the bus."""

    local_ip: str
    remote_ip: str

    def send(self, packet: bytes) -> None: ...

    def unsent(self) -> int: ...

    def close(self) -> None: ...


class Network(Protocol):
    def dial(self, host: str, port: int) -> Wire:
        """Later the bus is told that the wire is `connected`, or `lost`."""


class Link:
    def __init__(self, wire: Wire, member: Member | None, now: int) -> None:
        self.wire: Final = wire
        self.is_inbound: Final = member is None
        self.member = member
        self.is_connected = self.is_inbound
        self.created_at: Final = now
        self.heard_at = now
        self.framer: Final = Framer()


class Links:
    """Packets wait here until `flush`, so that none tells of what is not yet on disk."""

    def __init__(self, network: Network, timing: Timing) -> None:
        self.by_wire: Final[dict[Wire, Link]] = {}
        self.outbound: Final[dict[Member, Link]] = {}
        self.inbound: Final[dict[Member, Link]] = {}
        # Packets, by kind.
        self.sent: Final[Counter[int]] = Counter()
        self.received: Final[Counter[int]] = Counter()
        self.overflows = 0
        self._network: Final = network
        self._timing: Final = timing
        self._anonymous: Final[dict[Link, None]] = {}
        self._waiting: list[tuple[Link, bytes]] = []

    def dial(self, member: Member) -> None:
        wire = self._network.dial(member.place.ip, member.place.bus_port)
        self.by_wire[wire] = self.outbound[member] = Link(wire, member, self._timing.now)

    def accept(self, wire: Wire) -> None:
        if len(self._anonymous) >= MAX_ANONYMOUS:
            self.drop(next(iter(self._anonymous)))
        self.by_wire[wire] = link = Link(wire, None, self._timing.now)
        self._anonymous[link] = None

    def identify(self, link: Link, member: Member) -> None:
        """An accepted link turns out to be the member's. Any that it had before is dead."""
        self.drop(self.inbound.get(member))
        del self._anonymous[link]
        link.member = member
        self.inbound[member] = link

    def reaches(self, member: Member) -> bool:
        link = self.outbound.get(member)
        return link is not None and link.is_connected

    def drop(self, link: Link | None) -> None:
        if link is None or self.by_wire.pop(link.wire, None) is None:
            return
        if link.member is None:
            del self._anonymous[link]
        else:
            del (self.inbound if link.is_inbound else self.outbound)[link.member]
        link.wire.close()

    def drop_both(self, member: Member) -> None:
        self.drop(self.outbound.get(member))
        self.drop(self.inbound.get(member))

    def drop_silent_strangers(self) -> None:
        patience = max(2 * self._timing.node_timeout, _LEAST_PATIENCE_MS)
        for link in list(self._anonymous):
            if self._timing.since(link.heard_at) > patience:
                self.drop(link)

    def send(self, link: Link | None, kind: int, packet: bytes) -> None:
        if link is not None:
            self.sent[kind] += 1
            self._waiting.append((link, packet))

    def flush(self, limit: int) -> None:
        waiting, self._waiting = self._waiting, []
        for link, packet in waiting:
            if link.wire not in self.by_wire:
                continue
            link.wire.send(packet)
            # One packet may be larger than the limit: it is the queue behind it that counts.
            if link.wire.unsent() > max(limit or DEFAULT_SEND_LIMIT, len(packet)):
                log.warning("Dropping a link with %s: cluster-link-sendbuf-limit", link.member)
                self.overflows += 1
                self.drop(link)

    def discard(self) -> None:
        self._waiting.clear()

    def memory(self) -> int:
        """From any thread."""
        return sum(
            [link.wire.unsent() + link.framer.size() for link in self.by_wire.copy().values()]
        )
