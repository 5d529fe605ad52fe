"""From one node's suspicion to a majority's verdict, and back."""

from typing import Final

from keydbpy.cluster.member import Member
from keydbpy.cluster.messenger import Messenger
from keydbpy.cluster.packets import Failure, Kind
from keydbpy.cluster.timing import Timing
from keydbpy.cluster.topology import Topology
from keydbpy.log import LEVELS, log

# Both in node timeouts.
_REPORT_LIFE: Final = 2
_TIME_TO_BE_REPLACED: Final = 2


class Failures:
    def __init__(self, topology: Topology, messenger: Messenger, timing: Timing) -> None:
        self._topology: Final = topology
        self._messenger: Final = messenger
        self._timing: Final = timing

    def suspect(self, member: Member) -> None:
        if not member.is_doubted:
            member.is_suspected = True
            self._topology.version += 1
            self._judge(member)

    def note_opinion(self, reporter: Member, member: Member, doubts: bool) -> None:
        if not doubts:
            member.reports.pop(reporter.id, None)
        elif reporter.is_voter:
            if reporter.id not in member.reports:
                line = "Node %s reported node %s as not reachable"
                log.log(LEVELS["verbose"], line, reporter, member)
            member.reports[reporter.id] = self._timing.now
            self._judge(member)

    def note_verdict(self, sender: Member, failure: Failure) -> None:
        member = self._topology.known(failure.id)
        if member is not None and member is not self._topology.myself and not member.failed_at:
            log.info("Node %s has failed, says %s", member, sender)
            self._condemn(member)

    def note_answer(self, member: Member) -> None:
        member.asked_at, member.answered_at = 0, self._timing.now
        if member.is_suspected:
            member.is_suspected = False
            self._topology.version += 1
        grace = _TIME_TO_BE_REPLACED * self._timing.node_timeout
        if member.failed_at and (not member.slots or self._timing.since(member.failed_at) > grace):
            log.info("Node %s is back", member)
            member.failed_at = 0
            self._topology.learned()

    def count_reports(self, member: Member) -> int:
        if member.reports:
            oldest = self._timing.now - _REPORT_LIFE * self._timing.node_timeout
            member.reports = {node: at for node, at in member.reports.items() if at >= oldest}
        return len(member.reports)

    def _judge(self, member: Member) -> None:
        topology = self._topology
        if not member.is_suspected:
            return
        self.count_reports(member)
        accusers = [
            one for one in topology.voters() if one.id in member.reports or one is topology.myself
        ]
        if len(accusers) >= topology.quorum():
            log.info("Node %s has failed: a majority cannot reach it", member)
            self._condemn(member)
            self._messenger.tell(topology.others(), Kind.FAIL, Failure(member.id))

    def _condemn(self, member: Member) -> None:
        member.is_suspected, member.failed_at = False, self._timing.now
        self._topology.learned()
