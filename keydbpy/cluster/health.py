"""Whether the cluster is up, as far as this node can tell."""

from typing import Final

from keydbpy.cluster.timing import Timing
from keydbpy.cluster.topology import Topology
from keydbpy.config.config import Config
from keydbpy.config.settings.cluster import CLUSTER_REQUIRE_FULL_COVERAGE
from keydbpy.log import log
from shards.routing import SLOTS

# A primary that has been away waits, so that it hears of a successor before it takes writes.
_WAIT_AFTER_START_MS: Final = 2000
_LEAST_WAIT_AFTER_MINORITY_MS: Final = 500
_MOST_WAIT_AFTER_MINORITY_MS: Final = 5000


class Health:
    def __init__(self, topology: Topology, timing: Timing, config: Config) -> None:
        self.is_up = False
        self._topology: Final = topology
        self._timing: Final = timing
        self._config: Final = config
        self._started_at = self._outnumbered_at = 0
        self._reviewed = (-1, False)

    def start(self) -> None:
        self._started_at = self._timing.now

    def review(self) -> None:
        topology = self._topology
        facts = (topology.version, self._config[CLUSTER_REQUIRE_FULL_COVERAGE])
        if self.is_up and facts == self._reviewed:
            return
        self._reviewed = facts
        fault = self._fault()
        if fault and self.is_up:
            log.warning("The cluster is down: %s", fault)
        elif not fault and not self.is_up and not self._must_wait():
            log.info("The cluster is up")
        else:
            return
        self.is_up = not fault
        topology.version += 1

    def _fault(self) -> str:
        voters = self._topology.voters()
        if 2 * sum([not voter.is_doubted for voter in voters]) <= len(voters):
            self._outnumbered_at = self._timing.now
            return "this node cannot reach a majority of the primaries"
        if self._topology.is_unsaved:
            return "this node cannot write its cluster-config-file"
        served = sum([voter.slots.bit_count() for voter in voters if not voter.failed_at])
        if served < SLOTS and self._config[CLUSTER_REQUIRE_FULL_COVERAGE]:
            return f"{SLOTS - served} slot(s) have no working primary"
        return ""

    def _must_wait(self) -> bool:
        timing = self._timing
        if not self._started_at:
            return True
        wait = max(timing.node_timeout, _LEAST_WAIT_AFTER_MINORITY_MS)
        return not self._topology.myself.is_replica and (
            timing.since(self._started_at) < _WAIT_AFTER_START_MS
            or timing.since(self._outnumbered_at) < min(wait, _MOST_WAIT_AFTER_MINORITY_MS)
        )
