"""A primary's vote for a replica that wants to take over."""

from typing import Final

from keydbpy.cluster import packets
from keydbpy.cluster.claims import Claims
from keydbpy.cluster.member import Member
from keydbpy.cluster.messenger import Messenger
from keydbpy.cluster.packets import Header, Kind
from keydbpy.cluster.timing import Timing
from keydbpy.cluster.topology import Topology
from keydbpy.log import log

# In node timeouts. The first winner has time to tell its siblings.
_BETWEEN_VOTES: Final = 2


class Voter:
    """One vote in each epoch, which is on disk before it leaves."""

    def __init__(
        self, topology: Topology, messenger: Messenger, claims: Claims, timing: Timing
    ) -> None:
        self._topology: Final = topology
        self._messenger: Final = messenger
        self._claims: Final = claims
        self._timing: Final = timing

    def consider(self, candidate: Member, request: Header) -> None:
        topology = self._topology
        if not topology.myself.is_voter:
            return
        if objection := self._objection(candidate, request):
            log.warning("No vote for %s: %s", candidate, objection)
            return
        log.info("Voting for %s in epoch %d", candidate, topology.current_epoch)
        topology.last_vote_epoch = topology.current_epoch
        candidate.leader.voted_at, candidate.leader.voted_for = self._timing.now, candidate.id
        topology.changed()
        self._messenger.tell([candidate], Kind.AUTH_ACK)

    def _objection(self, candidate: Member, request: Header) -> str:
        topology, primary = self._topology, candidate.primary
        if request.current_epoch < topology.current_epoch:
            return f"epoch {request.current_epoch} is over"
        if topology.last_vote_epoch >= topology.current_epoch:
            return f"this node has voted in epoch {topology.current_epoch}"
        if primary is None:
            return "it is not known as a replica"
        if not request.marks & packets.MANUAL:
            if not primary.failed_at:
                return "its primary has not failed"
            wait = _BETWEEN_VOTES * self._timing.node_timeout
            if primary.voted_for != candidate.id and self._timing.since(primary.voted_at) < wait:
                return "this node has just voted for another replica of that primary"
        if self._claims.correct(candidate, request):
            return "the slots that it wants have a newer owner"
        return ""
