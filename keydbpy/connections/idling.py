"""Closes clients that have been silent for longer than `timeout`."""

from collections.abc import Container

from keydbpy.config.settings.network import TIMEOUT
from keydbpy.connections.link import ConnectionLink
from keydbpy.engine.client import Client
from keydbpy.engine.engine import Engine

_PATROL_SECONDS = 1.0


class IdlePatrol:
    """One look at all clients each second costs less than a timer reset at each request."""

    def __init__(self, engine: Engine, monitors: Container[Client]) -> None:
        self._monitors = monitors
        self._engine = engine
        self._next_patrol = 0.0

    def tick(self) -> None:
        timeout = self._engine.config[TIMEOUT]
        now = self._engine.clock.monotonic()
        if not timeout or now < self._next_patrol:
            return
        self._next_patrol = now + _PATROL_SECONDS
        for client in self._engine.clients.all():
            if client.last_active < now - timeout and not self._only_listens(client):
                link = client.link
                if isinstance(link, ConnectionLink):
                    link.close_if_idle(now - timeout)

    def _only_listens(self, client: Client) -> bool:
        return client.kind != "normal" or client.subscriptions > 0 or client in self._monitors
