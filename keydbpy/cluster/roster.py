"""How nodes come to be known, change their address, and are forgotten."""

from random import Random
from typing import Final

from keydbpy.cluster import packets
from keydbpy.cluster.links import Link, Links
from keydbpy.cluster.member import Member
from keydbpy.cluster.packets import Header, Place, Rumour
from keydbpy.cluster.timing import Timing
from keydbpy.cluster.topology import MAX_MEMBERS, Topology, new_member
from keydbpy.config.setting import INT32_MAX
from keydbpy.log import log

_LEAST_HANDSHAKE_MS: Final = 1000


class Roster:
    def __init__(self, topology: Topology, links: Links, timing: Timing, chance: Random) -> None:
        self._topology: Final = topology
        self._links: Final = links
        self._timing: Final = timing
        self._chance: Final = chance
        # By id, until when gossip cannot bring the node back.
        self._banned: Final[dict[str, int]] = {}

    def approach(self, place: Place, must_meet: bool) -> bool:
        """Start a handshake with whoever is there, unless one is under way. False if full."""
        for member in self._topology.members.values():
            if member.is_stranger and _bus_of(member.place) == _bus_of(place):
                member.must_meet |= must_meet
                return True
        stranger = new_member(self._chance, place, self._timing.now)
        stranger.is_stranger, stranger.must_meet = True, must_meet
        return self._topology.add(stranger)

    def recognize(self, link: Link, header: Header) -> bool:
        """Given an answer on a link that this node dialled. False if that ends the link."""
        member = link.member
        assert member is not None
        if member.id == header.sender:
            return True
        if not member.is_stranger:
            log.warning("Node %s has answered at the address of %s", header.sender, member)
            member.place, member.lost_address = Place(), True
            self._topology.changed()
            self._links.drop(link)
            return False
        known = self._topology.members.get(header.sender)
        if known is not None:
            if known is not self._topology.myself:
                self.move(known, place_of(link, header))
            self.remove(member)
            return False
        member.is_stranger = False
        member.place = header.place._replace(ip=member.place.ip, bus_port=member.place.bus_port)
        self._topology.rename(member, header.sender)
        log.info("Met node %s at %s", member.id, member.place.ip)
        return True

    def add_rumoured(self, rumour: Rumour) -> None:
        if rumour.flags & packets.NO_ADDRESS or not rumour.place.ip or self.is_banned(rumour.id):
            return
        member = new_member(self._chance, rumour.place, self._timing.now, rumour.id)
        member.is_replica = rumour.flags & packets.REPLICA != 0
        self._topology.add(member)

    def move(self, member: Member, place: Place) -> None:
        if place != member.place and place.ip:
            log.info("Node %s is now at %s, bus port %d", member, place.ip, place.bus_port)
            member.place, member.lost_address = place, False
            self._links.drop(self._links.outbound.get(member))
            self._topology.changed()

    def remove(self, member: Member) -> None:
        self._links.drop_both(member)
        self._topology.remove(member)

    def forget(self, member: Member, seconds: int) -> None:
        if len(self._banned) >= MAX_MEMBERS:
            del self._banned[next(iter(self._banned))]
        self._banned[member.id] = self._timing.now + 1000 * min(seconds, INT32_MAX)
        self.remove(member)

    def forget_all(self) -> None:
        for member in list(self._topology.members.values()):
            if member is not self._topology.myself:
                self.remove(member)
        self._banned.clear()

    def is_banned(self, node_id: str) -> bool:
        return self._banned.get(node_id, 0) > self._timing.now

    def bans(self) -> dict[str, int]:
        """By id, the seconds that are left."""
        now = self._timing.now
        return {node: (end - now) // 1000 for node, end in self._banned.items() if end > now}

    def tick(self) -> None:
        for node_id in [node_id for node_id in self._banned if not self.is_banned(node_id)]:
            del self._banned[node_id]
        oldest = self._timing.now - max(self._timing.node_timeout, _LEAST_HANDSHAKE_MS)
        members = self._topology.members.values()
        for member in [one for one in members if one.is_stranger and one.created_at < oldest]:
            log.warning("No node answered at %s, bus port %d", *_bus_of(member.place))
            self.remove(member)
        self._links.drop_silent_strangers()


def place_of(link: Link, header: Header) -> Place:
    """Where a packet's sender is."""
    return header.place._replace(ip=header.place.ip or link.wire.remote_ip)


def _bus_of(place: Place) -> tuple[str, int]:
    return place.ip, place.bus_port
