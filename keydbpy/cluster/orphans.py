"""Replica migration: a spare replica moves to a primary that is left without one."""

from typing import Final

from keydbpy.cluster.member import Member
from keydbpy.cluster.timing import Timing
from keydbpy.cluster.topology import Topology
from keydbpy.config.config import Config
from keydbpy.config.settings.cluster import (
    CLUSTER_ALLOW_REPLICA_MIGRATION,
    CLUSTER_MIGRATION_BARRIER,
)

# After a failover, the old primary's other replicas have this long to find the new one.
_WAIT_MS: Final = 5000


class Orphans:
    """Every replica reckons alike, so that only one moves, with no word between them."""

    def __init__(self, topology: Topology, timing: Timing, config: Config) -> None:
        self._topology: Final = topology
        self._timing: Final = timing
        self._config: Final = config
        self._since: dict[Member, int] = {}

    def tick(self, is_up: bool) -> None:
        topology, now = self._topology, self._timing.now
        if not (
            is_up and topology.myself.primary and self._config[CLUSTER_ALLOW_REPLICA_MIGRATION]
        ):
            self._since = {}
            return
        working: dict[Member, list[Member]] = {}
        for member in topology.members.values():
            if member.primary is not None and not member.failed_at:
                working.setdefault(member.primary, []).append(member)
        self._since = {
            voter: self._since.get(voter, now)
            for voter in topology.voters()
            if voter.deserves_replica and not voter.failed_at and voter not in working
        }
        overdue = [orphan for orphan, since in self._since.items() if now - since > _WAIT_MS]
        if overdue and self._is_the_spare(working):
            topology.follow(overdue[0], "it has no working replica")

    def _is_the_spare(self, working: dict[Member, list[Member]]) -> bool:
        """The smallest id among the replicas of the primaries that have the most."""
        myself = self._topology.myself
        reachable = sum([not sibling.is_suspected for sibling in working[myself.leader]])
        if reachable <= max(self._config[CLUSTER_MIGRATION_BARRIER], 1):
            return False
        groups = [group for primary, group in working.items() if not primary.failed_at]
        most = max(map(len, groups), default=0)
        spares = [replica.id for group in groups if len(group) == most for replica in group]
        return min(spares, default="") == myself.id
