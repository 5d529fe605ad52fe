"""What pings and their answers say of other nodes, and of their sender's names."""

from collections.abc import Iterable
from random import Random
from typing import Final

from keydbpy.cluster import packets
from keydbpy.cluster.failures import Failures
from keydbpy.cluster.links import Link, Links
from keydbpy.cluster.member import Member
from keydbpy.cluster.messenger import Messenger
from keydbpy.cluster.packets import Extensions, Gossip, Kind, Rumour
from keydbpy.cluster.roster import Roster
from keydbpy.cluster.timing import Timing
from keydbpy.cluster.topology import Topology

# With a tenth of the nodes in each packet, every voter's opinion of every node arrives several
# times within the life of a report.
_SHARE: Final = 10
_FEWEST: Final = 3
_CLOCK_SKEW_MS: Final = 500


class Gossiper:
    def __init__(
        self,
        topology: Topology,
        links: Links,
        messenger: Messenger,
        roster: Roster,
        failures: Failures,
        timing: Timing,
        chance: Random,
    ) -> None:
        self._topology: Final = topology
        self._links: Final = links
        self._messenger: Final = messenger
        self._roster: Final = roster
        self._failures: Final = failures
        self._timing: Final = timing
        self._chance: Final = chance

    def send(self, link: Link, kind: Kind) -> None:
        listener, myself = link.member, self._topology.myself
        extensions = None
        if listener is not None and listener.takes_extensions:
            extensions = Extensions(myself.hostname, myself.name, myself.shard, self._roster.bans())
        rumours = [self._rumour(member) for member in self._subjects(listener)]
        self._messenger.send(link, kind, Gossip(rumours, extensions))

    def announce(self, members: Iterable[Member]) -> None:
        """Tell them of a change here, without waiting to be asked."""
        for member in members:
            if (link := self._links.outbound.get(member)) is not None:
                self.send(link, Kind.PONG)

    def hear(self, sender: Member, gossip: Gossip) -> None:
        for rumour in gossip.rumours:
            member = self._topology.members.get(rumour.id)
            if member is None:
                self._roster.add_rumoured(rumour)
            elif member is not self._topology.myself:
                self._hear_of(sender, member, rumour)
        if gossip.extensions is not None:
            self._hear_extensions(sender, gossip.extensions)

    def _subjects(self, listener: Member | None) -> list[Member]:
        """Some at random, and every suspect. A node that is gone and owns nothing may fade."""
        known = self._topology.others()
        reaches = self._links.reaches
        usual = [
            member
            for member in known
            if not (member.is_suspected or member is listener) and (member.slots or reaches(member))
        ]
        wanted = max(len(self._topology.members) // _SHARE, _FEWEST)
        suspects = [member for member in known if member.is_suspected]
        return self._chance.sample(usual, min(wanted, len(usual))) + suspects

    def _rumour(self, member: Member) -> Rumour:
        unix = self._timing.unix
        asked_at, answered_at = unix(member.asked_at) // 1000, unix(member.answered_at) // 1000
        return Rumour(member.id, asked_at, answered_at, member.place, member.flags())

    def _hear_of(self, sender: Member, member: Member, rumour: Rumour) -> None:
        doubts = rumour.flags & (packets.SUSPECTED | packets.FAILED) != 0
        self._failures.note_opinion(sender, member, doubts)
        if doubts:
            return
        if member.is_doubted or member.lost_address:
            if not rumour.flags & packets.NO_ADDRESS:
                self._roster.move(member, rumour.place)
        elif not member.asked_at and member.heard_at and not self._failures.count_reports(member):
            # An answer to another node spares this one a ping, which is most of a large bus's load.
            answered_at = self._timing.from_unix(rumour.answered_at * 1000)
            if member.answered_at < answered_at <= self._timing.now + _CLOCK_SKEW_MS:
                member.answered_at = answered_at

    def _hear_extensions(self, sender: Member, extensions: Extensions) -> None:
        topology = self._topology
        names = (extensions.hostname, extensions.name, extensions.shard or sender.shard_id)
        if names != (sender.hostname, sender.name, sender.shard_id):
            sender.hostname, sender.name, sender.shard_id = names
            topology.learned()
        for node_id, seconds in extensions.forgotten.items():
            member = topology.members.get(node_id)
            if member and member not in (topology.myself, topology.myself.primary, sender):
                self._roster.forget(member, seconds)
