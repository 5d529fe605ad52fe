"""The journal's store: appends batches, syncs them by the policy, and recovers from faults."""

import threading
from collections.abc import Callable
from typing import Final

from keydbpy.config.settings.persistence import APPENDFSYNC
from keydbpy.engine.engine import Engine
from keydbpy.persistence.aof.appender import Appender
from keydbpy.persistence.disk import reason
from keydbpy.persistence.faults import Fault

_SYNC_SECONDS: Final = 1.0
# When syncs fall this far behind, writers wait for one.
_MAX_UNSYNCED: Final = 256 * 2**20


class Store:
    """It writes to the live increment and, during a rewrite, to the one that will replace it.

    `_mutex` comes after the journal's commit lock and before an appender's. It guards the
    appenders, `_refusing` and the fault, and is not held during a background sync.
    """

    def __init__(self, engine: Engine) -> None:
        self.live: Appender | None = None
        self.staged: Appender | None = None
        self.fault: Final = Fault(engine, "aof", "writing to the AOF file")
        # Called after a background sync.
        self.on_durable: Final[list[Callable[[], None]]] = []
        self._journal: Final = engine.journal
        self._clock: Final = engine.clock
        self._mutex: Final = threading.Lock()
        self._appenders: list[Appender] = []
        self._policy = ""
        self._refusing = False
        # Makes a replaced manifest durable. Nothing is stored until it has worked.
        self._unfinished: Callable[[], None] | None = None
        self._durable = 0
        self._last_sync = self._clock.monotonic()
        engine.config.watch(APPENDFSYNC, self._set_policy)

    def use(self, live: Appender | None, staged: Appender | None) -> None:
        """Appenders that are no longer named are closed."""
        with self._mutex:
            before = self._appenders
            self.live = live
            self.staged = staged
            self._appenders = [appender for appender in (live, staged) if appender is not None]
            dropped = [appender for appender in before if appender not in self._appenders]
            if not self._appenders:
                self._refusing = False
                self._unfinished = None
                self.fault.clear()
        for appender in dropped:
            appender.close()

    def insist_on(self, step: Callable[[], None], error: OSError) -> None:
        """`step` has failed: stop writes, and try it again until it works."""
        with self._mutex:
            self._unfinished = step
            self.fault.report(reason(error), self._refusing)

    def write(self, data: bytes) -> bool:
        with self._mutex:
            tried = 0
            try:
                if self._unfinished is not None:
                    self._finish()
                for appender in self._appenders:
                    tried += 1
                    self._append(appender, data)
            except OSError as error:
                for appender in self._appenders[:tried]:
                    appender.undo()
                self._refusing = True
                self.fault.report(reason(error), hide_data=True)
                return False
            self._refusing = False
            self._make_room()
            return True

    def durable_offset(self) -> int:
        """How much of the journal a power cut cannot undo. -1 while there is no AOF."""
        committed = self._journal.committed
        if self.live is None:
            return -1
        if self._unfinished is None and all(one.synced == one.size for one in self._appenders):
            return committed
        return self._durable

    def tend(self) -> None:
        """Call it about ten times a second, from one thread, with no lock held."""
        if self.fault.present:
            self._recover()
        elif self._clock.monotonic() - self._last_sync >= _SYNC_SECONDS and self._policy != "no":
            self.sync()

    def sync(self) -> bool:
        self._last_sync = self._clock.monotonic()
        committed = self._journal.committed
        try:
            with self._mutex:
                self._finish()
            for appender in self._appenders:
                appender.sync()
        except OSError as error:
            with self._mutex:
                if self._appenders:
                    self.fault.report(reason(error), self._refusing)
            return False
        if self.live is not None:
            self._durable = max(self._durable, committed)
            for listener in self.on_durable:
                listener()
        return True

    def _append(self, appender: Appender, data: bytes) -> None:
        policy = self._policy
        appender.append(data, policy != "no")
        if policy == "always" or (
            policy == "everysec" and appender.size - appender.synced > _MAX_UNSYNCED
        ):
            appender.sync()

    def _make_room(self) -> bool:
        try:
            for appender in self._appenders:
                if not appender.has_room():
                    appender.make_room()
        except OSError as error:
            self.fault.report(reason(error))
            return False
        return True

    def _finish(self) -> None:
        if self._unfinished is not None:
            self._unfinished()
            self._unfinished = None

    def _recover(self) -> None:
        if not self._journal.commit() or not self.sync():
            return
        with self._mutex:
            doubtful = any(appender.doubtful for appender in self._appenders)
            if not (self._refusing or doubtful or self._unfinished) and self._make_room():
                self.fault.clear()

    def _set_policy(self, policy: str) -> None:
        self._policy = policy
