"""Holds back a primary's writes once its bus has been silent for long enough to be replaced.

The bus stops while any worker is stuck, or while `nodes.conf` is on a disk that hangs. The other
workers would go on taking writes, which the successor would never get.
"""

from typing import Final

from keydbpy.cluster.bus import Bus
from keydbpy.cluster.listeners import Listeners
from keydbpy.config.config import Config
from keydbpy.config.settings.cluster import CLUSTER_NODE_TIMEOUT
from keydbpy.observe.pause import Pauses
from shards.clock import Clock

_PURPOSE: Final = "cluster silence"
_LEAST_SILENCE_MS: Final = 1000
# News of a successor comes on other links than the answers do.
_WAIT_FOR_NEWS_MS: Final = 500


class Vigil:
    """`watch` takes no lock, and only sets `_is_holding`. The rest is under the bus's mutex."""

    def __init__(self, listeners: Listeners, pauses: Pauses, clock: Clock, config: Config) -> None:
        self._listeners: Final = listeners
        self._pauses: Final = pauses
        self._clock: Final = clock
        self._config: Final = config
        self._ticked_at = float("inf")
        self._is_holding = False
        self._back_at = 0

    def watch(self) -> None:
        """From a thread that never waits."""
        silence_ms = 1000 * (self._clock.monotonic() - self._ticked_at)
        limit = max(self._config[CLUSTER_NODE_TIMEOUT], _LEAST_SILENCE_MS)
        if silence_ms > limit and self._listeners.view.own_slots:
            self._pauses.begin(_PURPOSE)
            self._is_holding = True

    def tick(self, bus: Bus) -> None:
        # The whole process may have stood still, and the other thread with it.
        self.watch()
        self._ticked_at = self._clock.monotonic()
        if self._is_holding:
            self._is_holding, self._back_at = False, bus.timing.now
            self._pauses.begin(_PURPOSE)
            bus.ping_all()
        elif self._back_at and self._knows_its_place(bus):
            self._back_at = 0
            self._pauses.end(_PURPOSE)

    def _knows_its_place(self, bus: Bus) -> bool:
        view, topology = self._listeners.view, bus.topology
        if not view.is_up or not view.own_slots:
            return True
        witnesses = [
            voter
            for voter in topology.voters()
            if voter is topology.myself or voter.answered_at > self._back_at
        ]
        has_waited = bus.timing.since(self._back_at) >= _WAIT_FOR_NEWS_MS
        return has_waited and len(witnesses) >= topology.quorum()
