"""Keeps a link to every node, asks each whether it is there, and suspects the silent."""

from operator import attrgetter
from random import Random
from typing import Final

from keydbpy.cluster.failures import Failures
from keydbpy.cluster.gossip import Gossiper
from keydbpy.cluster.links import Link, Links
from keydbpy.cluster.member import Member
from keydbpy.cluster.packets import Kind
from keydbpy.cluster.timing import Timing
from keydbpy.cluster.topology import Topology
from keydbpy.config.config import Config
from keydbpy.config.settings.cluster import CLUSTER_PING_INTERVAL

# Besides those that are due, one ping this often goes to the stalest of a few nodes.
_EXTRA_PING_MS: Final = 1000
_EXTRA_PING_CHOICES: Final = 5


class Pinger:
    def __init__(
        self,
        topology: Topology,
        links: Links,
        gossiper: Gossiper,
        failures: Failures,
        timing: Timing,
        config: Config,
        chance: Random,
    ) -> None:
        self._topology: Final = topology
        self._links: Final = links
        self._gossiper: Final = gossiper
        self._failures: Final = failures
        self._timing: Final = timing
        self._config: Final = config
        self._chance: Final = chance
        self._extra_at = timing.now

    def ping(self, link: Link) -> None:
        """On a link that this node dialled."""
        member = link.member
        assert member is not None
        member.asked_at = member.asked_at or self._timing.now
        self._gossiper.send(link, Kind.MEET if member.must_meet else Kind.PING)

    def tick(self) -> None:
        timing, myself = self._timing, self._topology.myself
        due = timing.now - (self._config[CLUSTER_PING_INTERVAL] or timing.node_timeout // 2)
        outbound = self._links.outbound
        for member in self._topology.members.values():
            if member is myself:
                continue
            link = outbound.get(member)
            if link is None:
                member.asked_at = member.asked_at or timing.now
                if not member.lost_address:
                    self._links.dial(member)
            if member.asked_at:
                self._await(member, link)
            elif link is not None and member.answered_at < due:
                self.ping(link)
        if timing.since(self._extra_at) >= _EXTRA_PING_MS:
            self._extra_at = timing.now
            self._ping_a_stale_one()

    def _await(self, member: Member, link: Link | None) -> None:
        if member.is_stranger:
            return
        timing = self._timing
        # Any packet counts, because an answer may be queued behind published messages.
        silence = timing.since(max(member.asked_at, member.heard_at))
        if silence > timing.node_timeout:
            self._failures.suspect(member)
        # The fault may be the link's alone, so there is time for another before any suspicion.
        is_old = link is not None and timing.since(link.created_at) > timing.node_timeout
        if is_old and silence > timing.node_timeout // 2:
            self._links.drop(link)

    def _ping_a_stale_one(self) -> None:
        idle = [member for member in self._links.outbound if not member.asked_at]
        if idle:
            choices = self._chance.choices(idle, k=_EXTRA_PING_CHOICES)
            self.ping(self._links.outbound[min(choices, key=attrgetter("answered_at"))])
