"""Gets the data to disk before the server ends, or keeps it from ending."""

import threading
import time

from keydbpy.config.settings.persistence import SAVE
from keydbpy.engine import flags as flag
from keydbpy.engine.client import Client
from keydbpy.engine.dispatcher import Dispatcher
from keydbpy.engine.gates import POSTPONED, Cause
from keydbpy.log import log
from keydbpy.persistence.disk import reason
from keydbpy.persistence.persistence import Persistence
from keydbpy.protocol.replies import CommandError, Reply
from shards.locks import EVERYTHING

_GATE = "shutdown"
_LOCK_SECONDS = 5.0
# How long to wait for the base of an AOF that was just turned on.
_AOF_SECONDS = 60.0
_POLL_SECONDS = 0.05


class LastSave:
    """`_mutex` lets one attempt at a time use the dispatcher. It comes before every other lock."""

    def __init__(self, persistence: Persistence) -> None:
        self._persistence = persistence
        self._engine = persistence.engine
        self._dispatcher = Dispatcher(persistence.engine)
        self._mutex = threading.Lock()

    def prepare(self, words: set[bytes]) -> None:
        """On success writes stay held back, so that none is acknowledged after the save."""
        if not self._persistence.loaded or b"NOSAVE" in words:
            return
        with self._mutex:
            self._engine.gates.close(Cause.PAUSE, _hold_writes, _GATE)
            problem = self._secure(words)
            if problem is not None and b"FORCE" not in words:
                self._engine.gates.open(Cause.PAUSE, _GATE)
                raise CommandError(problem)
            if problem is not None:
                log.warning("Shutting down although %s", problem)

    def _secure(self, words: set[bytes]) -> str | None:
        persistence = self._persistence
        if not self._wait_for_aof():
            return "the AOF was turned on and is not written yet"
        if b"SAVE" not in words and not self._engine.config[SAVE]:
            return None
        problem = self._save()
        if problem is not None and b"SAVE" not in words and persistence.aof_enabled():
            log.warning("No snapshot at shutdown, as %s; the AOF holds the data", problem)
            return None
        return problem

    def _wait_for_aof(self) -> bool:
        rewriter, clock = self._persistence.rewriter, self._engine.clock
        deadline = clock.monotonic() + _AOF_SECONDS
        while rewriter.is_overdue():
            if rewriter.attempts.failures_in_a_row or clock.monotonic() > deadline:
                return False
            time.sleep(_POLL_SECONDS)
        return True

    def _save(self) -> str | None:
        dispatcher, saver = self._dispatcher, self._persistence.saver
        clock, unit = self._engine.clock, dispatcher.unit
        deadline = clock.monotonic() + _LOCK_SECONDS
        try:
            while not unit.holder.try_take(EVERYTHING):
                if clock.monotonic() > deadline:
                    return "a script is still running"
                unit.wait()
            save = saver.mark()
        finally:
            unit.holder.end_wait()
            unit.release()
        try:
            while saver.advance(save, dispatcher):
                pass
        except OSError as error:
            return f"it could not be saved: {reason(error)}"
        return None


def _hold_writes(client: Client, flags: int) -> Reply:
    return POSTPONED if flags & (flag.WRITE | flag.MAY_REPLICATE) else None
