"""Puts this node's header on packets, and sends them."""

from collections.abc import Callable, Iterable
from typing import Final

from keydbpy.cluster import packets
from keydbpy.cluster.links import Link, Links
from keydbpy.cluster.member import Member
from keydbpy.cluster.packets import Body, Header, Kind
from keydbpy.cluster.topology import Topology
from keydbpy.config.config import Config
from keydbpy.config.settings.cluster import CLUSTER_ANNOUNCE_IP, TLS_CLUSTER


class Messenger:
    def __init__(
        self,
        topology: Topology,
        links: Links,
        config: Config,
        offset: Callable[[], int],
        is_up: Callable[[], bool],
    ) -> None:
        # Writes have stopped for a manual failover, so the offset in each header is final.
        self.is_paused = False
        self._topology: Final = topology
        self._links: Final = links
        self._config: Final = config
        self._offset: Final = offset
        self._is_up: Final = is_up

    def send(self, link: Link | None, kind: Kind, body: Body = None) -> None:
        self._links.send(link, kind, self._packet(kind, body, 0))

    def tell(
        self, members: Iterable[Member], kind: Kind, body: Body = None, marks: int = 0
    ) -> None:
        """They share one packet. Those that have no link miss it."""
        packet = self._packet(kind, body, marks)
        for member in members:
            self._links.send(self._links.outbound.get(member), kind, packet)

    def _packet(self, kind: Kind, body: Body, marks: int) -> bytes:
        myself = self._topology.myself
        if kind <= Kind.MEET:
            marks |= packets.TAKES_EXTENSIONS
        header = Header(
            kind,
            myself.id,
            myself.primary.id if myself.primary else "",
            self._topology.current_epoch,
            myself.leader.epoch,
            self._offset(),
            myself.leader.slots,
            myself.place._replace(ip=self._config[CLUSTER_ANNOUNCE_IP]),
            myself.flags() | packets.MYSELF,
            self._is_up(),
            marks | packets.PAUSED * self.is_paused,
        )
        return packets.encode(header, body, self._config[TLS_CLUSTER])
