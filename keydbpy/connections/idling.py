"""Closes clients that have been silent for longer than `timeout`."""

from keydbpy.config.settings.network import TIMEOUT
from keydbpy.connections.link import ConnectionLink
from keydbpy.engine.engine import Engine

_PATROL_SECONDS = 1.0


class IdlePatrol:
    """One look at all clients each second costs less than a timer reset at each request."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._next_patrol = 0.0

    def tick(self) -> None:
        timeout = self._engine.config[TIMEOUT]
        now = self._engine.clock.monotonic()
        if not timeout or now < self._next_patrol:
            return
        self._next_patrol = now + _PATROL_SECONDS
        for client in self._engine.clients():
            link = client.link
            listens = client.kind != "normal" or client.subscriptions
            if (
                client.last_active < now - timeout
                and not listens
                and isinstance(link, ConnectionLink)
            ):
                link.close_if_idle(now - timeout)
