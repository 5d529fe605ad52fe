"""Holds clients back, for `CLIENT PAUSE` and for a failover."""

import math
from dataclasses import dataclass

from keydbpy.engine import flags as flag
from keydbpy.engine.client import Client
from keydbpy.engine.engine import Engine
from keydbpy.engine.gates import POSTPONED, Cause
from keydbpy.engine.status import Hold
from keydbpy.protocol.replies import Reply
from shards.native import Lock


@dataclass(frozen=True)
class _Pause:
    writes_only: bool
    ends: float


class Pauses:
    """One pause at most for each purpose. Replicas are never held, and keys do not expire.

    `_mutex` keeps `_pauses` and the gate in step. It is taken after any stripe's lock, and only
    the status's, the gates' and the mailboxes' own mutexes are taken under it.
    """

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._mutex = Lock()
        self._pauses: dict[str, _Pause] = {}

    def begin(self, purpose: str, writes_only: bool = True, seconds: float = math.inf) -> None:
        """From any thread. Only with every lock held is no write still running when it returns.

        A pause with the same purpose is never shortened or eased.
        """
        pause = _Pause(writes_only, self._engine.clock.monotonic() + seconds)
        with self._mutex:
            old = self._pauses.get(purpose, pause)
            self._pauses[purpose] = _Pause(
                writes_only and old.writes_only, max(pause.ends, old.ends)
            )
            self._apply()

    def end(self, purpose: str) -> None:
        """From any thread."""
        with self._mutex:
            if self._pauses.pop(purpose, None) is not None:
                self._apply()

    def end_those_due(self) -> None:
        if not self._pauses:
            return
        now = self._engine.clock.monotonic()
        with self._mutex:
            left = {purpose: pause for purpose, pause in self._pauses.items() if pause.ends > now}
            if len(left) < len(self._pauses):
                self._pauses = left
                self._apply()

    def _apply(self) -> None:
        engine = self._engine
        if self._pauses:
            engine.status.set(Hold.PAUSE, True)
            writes_only = all(pause.writes_only for pause in self._pauses.values())
            engine.gates.close(Cause.PAUSE, _hold_writes if writes_only else _hold_all)
        else:
            engine.status.set(Hold.PAUSE, False)
            engine.gates.open(Cause.PAUSE)


def _hold_all(client: Client, flags: int) -> Reply:
    return None if client.kind == "replica" else POSTPONED


def _hold_writes(client: Client, flags: int) -> Reply:
    return _hold_all(client, flags) if flags & (flag.WRITE | flag.MAY_REPLICATE) else None
