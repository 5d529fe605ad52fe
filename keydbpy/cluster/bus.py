"""One node's end of the cluster bus: a state machine that is given its clock, disk and network."""

from random import Random
from typing import Final

from keydbpy.cluster import packets
from keydbpy.cluster.announcements import Announcements
from keydbpy.cluster.claims import Claims
from keydbpy.cluster.election import Election
from keydbpy.cluster.failures import Failures
from keydbpy.cluster.gossip import Gossiper
from keydbpy.cluster.handover import Handover
from keydbpy.cluster.health import Health
from keydbpy.cluster.links import Link, Links, Network, Wire
from keydbpy.cluster.member import Member
from keydbpy.cluster.messenger import Messenger
from keydbpy.cluster.node_lines import NodeLines
from keydbpy.cluster.nodes_file import NodesFile
from keydbpy.cluster.orphans import Orphans
from keydbpy.cluster.packets import Body, Claim, Failure, Gossip, Header, Kind, Message, Note
from keydbpy.cluster.pinger import Pinger
from keydbpy.cluster.progress import Progress, Stream
from keydbpy.cluster.roster import Roster, place_of
from keydbpy.cluster.timing import Timing
from keydbpy.cluster.voting import Voter
from keydbpy.config.config import Config
from keydbpy.config.files import ConfigError
from keydbpy.config.settings.cluster import (
    CLUSTER_CONFIG_FILE,
    CLUSTER_LINK_SENDBUF_LIMIT,
    TLS_CLUSTER,
)
from keydbpy.config.settings.network import PROTO_MAX_BULK_LEN
from keydbpy.log import Throttle, log
from keydbpy.persistence.disk import Disk, reason
from shards.clock import Clock

NO_KIND: Final = -1
EVERY_KIND: Final = -2
_NEWS_SAVED_WITHIN_MS: Final = 1000


class Bus:
    """For one thread at a time, which reads `timing`, reports events, and then calls `settle`."""

    def __init__(
        self,
        config: Config,
        clock: Clock,
        disk: Disk,
        network: Network,
        stream: Stream,
        chance: Random,
    ) -> None:
        """Raises `ConfigError`."""
        self.config, self.chance = config, chance
        self.timing = timing = Timing(clock, config)
        self._file = NodesFile(disk, config[CLUSTER_CONFIG_FILE])
        self.topology = topology = self._file.load(config[TLS_CLUSTER], timing.now, chance)
        self.progress = progress = Progress(stream, topology.myself)
        self.links = links = Links(network, timing)
        self.lines = NodeLines(topology, links, timing)
        self.health = health = Health(topology, timing, config)
        messenger = Messenger(topology, links, config, progress.offset, lambda: health.is_up)
        self.roster = roster = Roster(topology, links, timing, chance)
        self.failures = failures = Failures(topology, messenger, timing)
        self.gossiper = Gossiper(topology, links, messenger, roster, failures, timing, chance)
        self.election = Election(
            topology, messenger, self.gossiper, progress, timing, config, chance
        )
        self.handover = Handover(
            topology, links, messenger, self.gossiper, self.election, progress, timing, config
        )
        self._messenger = messenger
        self._announcements = Announcements(topology, config)
        self._pinger = Pinger(topology, links, self.gossiper, failures, timing, config, chance)
        self.claims = Claims(topology, messenger, timing, config)
        self._voter = Voter(topology, messenger, self.claims, timing)
        self._orphans = Orphans(topology, timing, config)
        self._complaints = Throttle(5, 60.0)
        self._clock = clock
        self._announced_role = self._role()
        # For tests: the kind of packet to take no notice of, and whether it ends its link.
        self.ignored_kind = NO_KIND
        self.hangs_up_on_ignored = False
        # Why the file could not be written at the last try.
        self.disk_fault = ""
        self._saved_at = 0
        self._announcements.refresh()
        self._save()
        if self.disk_fault:
            raise ConfigError(f"cannot write {self._file.path!r}: {self.disk_fault}")

    # The network's events.

    def accepted(self, wire: Wire) -> None:
        self.links.accept(wire)

    def connected(self, wire: Wire) -> None:
        if (link := self.links.by_wire.get(wire)) is not None:
            link.is_connected = True
            self._pinger.ping(link)

    def lost(self, wire: Wire) -> None:
        self.links.drop(self.links.by_wire.get(wire))

    def received(self, wire: Wire, data: bytes) -> list[tuple[Header, Message | Note]]:
        """Returns what is for the rest of the server."""
        mail: list[tuple[Header, Message | Note]] = []
        link = self.links.by_wire.get(wire)
        if link is None:
            return mail
        link.heard_at = self.timing.now
        link.framer.feed(data)
        try:
            while wire in self.links.by_wire and (packet := link.framer.next(self._longest_from)):
                header, body = packets.decode(packet, self.config[TLS_CLUSTER])
                if self._handle(link, header, body) and isinstance(body, Message | Note):
                    mail.append((header, body))
        except packets.MalformedError as error:
            if self._complaints.allows(self._clock.monotonic()):
                log.warning("Dropping a bus link with %s, which sent %s", wire.remote_ip, error)
            self.links.drop(link)
        return mail

    # The server's.

    def tick(self) -> None:
        if self.topology.has_news and self.timing.since(self._saved_at) >= _NEWS_SAVED_WITHIN_MS:
            self.topology.changed()
        self.roster.tick()
        self._pinger.tick()
        self.handover.remind()
        self._orphans.tick(self.health.is_up)

    def publish(self, message: Message, is_sharded: bool) -> None:
        audience = self.topology.others()
        if is_sharded:
            leader = self.topology.myself.leader
            audience = [member for member in audience if member.leader is leader]
        self._messenger.tell(audience, Kind.PUBLISHSHARD if is_sharded else Kind.PUBLISH, message)

    def send_note(self, node_id: str, note: Note) -> None:
        if (member := self.topology.known(node_id)) is not None:
            self._messenger.tell([member], Kind.MODULE, note)

    def note_settings(self) -> None:
        self.topology.version += 1
        if self._announcements.refresh():
            self.ping_all()

    def ping_all(self) -> None:
        for link in self.links.outbound.values():
            self._pinger.ping(link)

    def settle(self) -> None:
        """Draw the conclusions, store them, and only then let any packet out."""
        topology = self.topology
        self.handover.review()
        self.election.advance(self.handover.may_bid())
        self.handover.review()
        if (role := self._role()) != self._announced_role:
            self._announced_role = role
            self.gossiper.announce(topology.others())
        if topology.is_unsaved:
            self._save()
        self.health.review()
        if topology.is_unsaved:
            self.links.discard()
        else:
            self.links.flush(self.config[CLUSTER_LINK_SENDBUF_LIMIT])

    def _role(self) -> tuple[Member | None, bool]:
        """This node's primary, and whether it is loading that one's data."""
        primary = self.topology.myself.primary
        return primary, primary is not None and self.progress.offset() == 0

    def _save(self) -> None:
        try:
            self._file.save(self.lines.for_file())
        except OSError as error:
            if not self.disk_fault:
                log.error("Silent until %r can be written: %s", self._file.path, reason(error))
            self.disk_fault = reason(error)
        else:
            self.topology.is_unsaved, self.disk_fault = False, ""
            self.topology.has_news, self._saved_at = False, self.timing.now

    def _longest_from(self, sender: str) -> int:
        is_known = sender in self.topology.members
        return packets.HEADER_SIZE + 2 * self.config[PROTO_MAX_BULK_LEN] if is_known else 0

    def _handle(self, link: Link, header: Header, body: Body) -> bool:
        """Says whether the packet was taken as a member's."""
        if header.kind <= max(Kind):
            self.links.received[header.kind] += 1
        if self.ignored_kind in (header.kind, EVERY_KIND):
            if self.hangs_up_on_ignored:
                self.links.drop(link)
            return False
        was_stranger = link.member is not None and link.member.is_stranger
        if not link.is_inbound and not self.roster.recognize(link, header):
            return False
        sender = self._sender(link, header)
        if sender is not None and isinstance(body, Gossip):
            self._hear(link, sender, header, body)
        elif sender is not None:
            self._obey(sender, header, body)
        elif header.kind == Kind.MEET and header.sender != self.topology.myself.id:
            self.roster.approach(place_of(link, header), must_meet=False)
        if header.kind in (Kind.PING, Kind.MEET):
            if link.is_inbound:
                self._announcements.note_reached_at(link.wire.local_ip, header.kind == Kind.MEET)
            self.gossiper.send(link, Kind.PONG)
        if was_stranger:
            self._pinger.ping(link)
        return sender is not None

    def _sender(self, link: Link, header: Header) -> Member | None:
        """If it is another member, with what any header says of it taken in."""
        sender = self.topology.known(header.sender)
        if sender is None or sender is self.topology.myself:
            return None
        if link.member is None:
            self.links.identify(link, sender)
        elif link.is_inbound:
            # Its first packet may have been part of a handshake. A second shows that it has ended.
            sender.must_meet = False
        sender.heard_at, sender.offset = self.timing.now, header.offset
        sender.takes_extensions |= header.marks & packets.TAKES_EXTENSIONS != 0
        self.topology.note_epoch(header.current_epoch)
        self.handover.note_header(sender, header)
        return sender

    def _hear(self, link: Link, sender: Member, header: Header, gossip: Gossip) -> None:
        sender.never_takes_over = header.flags & packets.NO_FAILOVER != 0
        if link.is_inbound and header.kind != Kind.PONG:
            self.roster.move(sender, place_of(link, header))
        self.claims.hear(sender, header)
        if not link.is_inbound and header.kind == Kind.PONG:
            self.failures.note_answer(sender)
        self.gossiper.hear(sender, gossip)

    def _obey(self, sender: Member, header: Header, body: Body) -> None:
        if isinstance(body, Failure):
            self.failures.note_verdict(sender, body)
        elif isinstance(body, Claim):
            self.claims.hear_update(body)
        elif header.kind == Kind.AUTH_REQ:
            self._voter.consider(sender, header)
            self.election.note_rival(header)
        elif header.kind == Kind.AUTH_ACK:
            self.election.note_vote(sender, header)
        elif header.kind == Kind.MFSTART:
            self.handover.note_request(sender)
