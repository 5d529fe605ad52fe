"""A replica's bid to replace its primary."""

from dataclasses import dataclass, field
from random import Random
from typing import Final

from keydbpy.cluster import packets
from keydbpy.cluster.gossip import Gossiper
from keydbpy.cluster.member import Member
from keydbpy.cluster.messenger import Messenger
from keydbpy.cluster.packets import Header, Kind
from keydbpy.cluster.progress import Progress
from keydbpy.cluster.timing import Timing
from keydbpy.cluster.topology import Topology
from keydbpy.config.config import Config
from keydbpy.config.settings.cluster import CLUSTER_REPLICA_VALIDITY_FACTOR
from keydbpy.config.settings.replication import REPL_PING_PERIOD
from keydbpy.log import Throttle, log

# For the verdict to reach the voters, and as much again at random, so that bids do not collide.
_DELAY_MS: Final = 500
# For each sibling that has more of the primary's stream.
_RANK_MS: Final = 1000
_LEAST_DURATION_MS: Final = 2000
# Of one bid, each in an epoch of its own. Without a majority in reach, more would not help.
_MOST_REQUESTS: Final = 4


@dataclass
class _Bid:
    primary: Member
    starts_at: int
    rank: int = 0
    # That of the latest request, or 0 until votes are asked for.
    epoch: int = 0
    # By the epoch of each request. A majority in any of them wins, however late it comes.
    votes: dict[int, set[str]] = field(default_factory=dict)
    # Set once another node asks in this epoch, or has won it or a later one. A later request is not
    # enough: the votes may only be slow, and asking again would overtake that request.
    asks_again_at: int = 0


class Election:
    def __init__(
        self,
        topology: Topology,
        messenger: Messenger,
        gossiper: Gossiper,
        progress: Progress,
        timing: Timing,
        config: Config,
        chance: Random,
    ) -> None:
        self._topology: Final = topology
        self._messenger: Final = messenger
        self._gossiper: Final = gossiper
        self._progress: Final = progress
        self._timing: Final = timing
        self._config: Final = config
        self._chance: Final = chance
        self._bid: _Bid | None = None
        self._complaints: Final = Throttle(1, 10.0)

    def withdraw(self) -> None:
        self._bid = None

    def note_vote(self, voter: Member, header: Header) -> None:
        """A vote has the epoch in which it was cast."""
        bid = self._bid
        if bid is not None and voter.is_voter and header.current_epoch in bid.votes:
            bid.votes[header.current_epoch].add(voter.id)

    def note_rival(self, request: Header) -> None:
        if self._bid is not None and 0 < self._bid.epoch == request.current_epoch:
            self._plan_another_request(self._bid)

    def advance(self, is_manual: bool) -> None:
        primary = self._topology.myself.primary
        if primary is None or not primary.slots or not (is_manual or self._is_needed(primary)):
            self.withdraw()
            return
        if self._bid is not None and self._bid.primary is not primary:
            self.withdraw()
        duration = max(2 * self._timing.node_timeout, _LEAST_DURATION_MS)
        if self._bid is None or self._timing.since(self._bid.starts_at) > 2 * duration:
            self._bid = _Bid(primary, self._timing.now) if is_manual else self._plan(primary)
        bid = self._bid
        if not bid.epoch and not is_manual and (rank := self._rank(primary)) > bid.rank:
            bid.starts_at += (rank - bid.rank) * _RANK_MS
            bid.rank = rank
        if not 0 <= self._timing.since(bid.starts_at) <= duration:
            return
        won = [epoch for epoch, votes in bid.votes.items() if len(votes) >= self._topology.quorum()]
        if won:
            log.info("Won the election of epoch %d", won[-1])
            self.take_over(won[-1])
        elif not bid.epoch or 0 < bid.asks_again_at <= self._timing.now:
            self._ask(bid, is_manual)
        elif any(other.epoch >= bid.epoch for other in self._topology.others()):
            self._plan_another_request(bid)

    def take_over(self, epoch: int) -> None:
        topology, myself = self._topology, self._topology.myself
        slots = myself.leader.slots
        myself.epoch = max(myself.epoch, epoch)
        # The primary that it replaces may have voted in that epoch.
        topology.last_vote_epoch = max(topology.last_vote_epoch, epoch)
        topology.promote(myself)
        topology.assign(slots, myself)
        self.withdraw()
        self._gossiper.announce(topology.others())

    def _is_needed(self, primary: Member) -> bool:
        if not primary.failed_at or self._topology.myself.never_takes_over:
            return False
        factor, timeout = self._config[CLUSTER_REPLICA_VALIDITY_FACTOR], self._timing.node_timeout
        # One more timeout, which it took to notice the failure.
        limit = 1000 * self._config[REPL_PING_PERIOD] + (factor + 1) * timeout
        if factor == 0 or self._progress.silence_ms() <= limit:
            return True
        if self._complaints.allows(self._timing.unix(self._timing.now) / 1000):
            log.warning("Not taking over: by cluster-replica-validity-factor the data is too old")
        return False

    def _plan(self, primary: Member) -> _Bid:
        siblings = self._topology.replicas_of(primary)
        self._gossiper.announce(siblings)
        return _Bid(primary, self._after_delay())

    def _plan_another_request(self, bid: _Bid) -> None:
        if not bid.asks_again_at and len(bid.votes) < _MOST_REQUESTS:
            bid.asks_again_at = self._after_delay()

    def _after_delay(self) -> int:
        return self._timing.now + _DELAY_MS + self._chance.randrange(_DELAY_MS)

    def _rank(self, primary: Member) -> int:
        offset, myself = self._progress.offset(), self._topology.myself
        return sum(
            sibling.offset > offset and not sibling.never_takes_over and not sibling.failed_at
            for sibling in self._topology.replicas_of(primary)
            if sibling is not myself
        )

    def _ask(self, bid: _Bid, is_manual: bool) -> None:
        bid.epoch, bid.asks_again_at = self._topology.next_epoch(), 0
        bid.votes[bid.epoch] = set()
        log.info("Asking for votes in epoch %d, with rank %d", bid.epoch, bid.rank)
        marks = packets.MANUAL * is_manual
        self._messenger.tell(self._topology.others(), Kind.AUTH_REQ, marks=marks)
