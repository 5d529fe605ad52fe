"""`CLUSTER FAILOVER`: the primary stops writing, and its replica bids once it has everything."""

from dataclasses import dataclass
from typing import Final

from keydbpy.cluster import packets
from keydbpy.cluster.election import Election
from keydbpy.cluster.gossip import Gossiper
from keydbpy.cluster.links import Links
from keydbpy.cluster.member import Member
from keydbpy.cluster.messenger import Messenger
from keydbpy.cluster.packets import Header, Kind
from keydbpy.cluster.progress import Progress
from keydbpy.cluster.timing import Timing
from keydbpy.cluster.topology import Topology
from keydbpy.config.config import Config
from keydbpy.config.settings.cluster import CLUSTER_MANUAL_FAILOVER_TIMEOUT
from keydbpy.log import log

# The pause outlasts the bid, so that news of a win at the last moment comes before any write.
_GRACE_MS: Final = 1000


@dataclass
class _Attempt:
    primary: Member
    replica: Member
    ends_at: int
    is_forced: bool = False
    # What the replica must have before it bids. None until the primary has said.
    offset: int | None = None


class Handover:
    """Either end of it."""

    def __init__(
        self,
        topology: Topology,
        links: Links,
        messenger: Messenger,
        gossiper: Gossiper,
        election: Election,
        progress: Progress,
        timing: Timing,
        config: Config,
    ) -> None:
        self._topology: Final = topology
        self._links: Final = links
        self._messenger: Final = messenger
        self._gossiper: Final = gossiper
        self._election: Final = election
        self._progress: Final = progress
        self._timing: Final = timing
        self._config: Final = config
        self._attempt: _Attempt | None = None

    def review(self) -> None:
        attempt, myself = self._attempt, self._topology.myself
        if attempt is None:
            return
        if attempt.primary is not myself.leader:
            self.end()
        elif self._timing.now > attempt.ends_at:
            log.warning("The manual failover has timed out")
            self.end()

    def is_under_way(self) -> bool:
        return self._attempt is not None

    def end(self) -> None:
        self._attempt = None
        self._messenger.is_paused = False
        self._topology.version += 1

    # The replica's end.

    def request(self, force: bool) -> None:
        myself = self._topology.myself
        log.info("A manual failover is requested%s", ", by force" if force else "")
        self._attempt = _Attempt(myself.leader, myself, self._deadline(), force)
        self._election.withdraw()
        if not force:
            self._messenger.tell([myself.leader], Kind.MFSTART)

    def note_header(self, sender: Member, header: Header) -> None:
        attempt = self._attempt
        is_final = header.marks & packets.PAUSED
        if attempt and attempt.primary is sender and attempt.offset is None and is_final:
            attempt.offset = header.offset

    def may_bid(self) -> bool:
        attempt = self._attempt
        if attempt is None or attempt.offset is None:
            return attempt is not None and attempt.is_forced
        return attempt.is_forced or self._progress.has_reached(attempt.offset)

    # The primary's end.

    def note_request(self, replica: Member) -> None:
        myself = self._topology.myself
        if replica.primary is myself and not myself.is_replica:
            log.info("Pausing writes for a manual failover to %s", replica)
            self.end()
            self._attempt = _Attempt(myself, replica, self._deadline() + _GRACE_MS)

    def wants_pause(self) -> bool:
        return self._attempt is not None and self._attempt.primary is self._topology.myself

    def awaits_pause(self) -> bool:
        return self.wants_pause() and not self._messenger.is_paused

    def note_paused(self) -> None:
        """No write is running, and none will."""
        if self.awaits_pause():
            self._messenger.is_paused = True
            self.remind()

    def remind(self) -> None:
        link = self._attempt and self._links.outbound.get(self._attempt.replica)
        if link and self._messenger.is_paused:
            self._gossiper.send(link, Kind.PING)

    def _deadline(self) -> int:
        return self._timing.now + self._config[CLUSTER_MANUAL_FAILOVER_TIMEOUT]
