"""One server's files. It has no threads: the wiring or a simulation calls its steps."""

import errno
import threading
from collections.abc import Callable

from keydbpy.config.settings.persistence import (
    APPENDONLY,
    DBFILENAME,
    SAVE,
    STOP_WRITES_ON_BGSAVE_ERROR,
)
from keydbpy.engine import flags as flag
from keydbpy.engine.call import Call
from keydbpy.engine.dispatcher import Dispatcher
from keydbpy.engine.engine import Engine
from keydbpy.engine.gates import POSTPONED, Cause
from keydbpy.engine.status import Hold
from keydbpy.log import log
from keydbpy.persistence.aof.log import AppendLog
from keydbpy.persistence.aof.rewriter import Rewriter
from keydbpy.persistence.dataset import Dataset
from keydbpy.persistence.disk import Disk, reason
from keydbpy.persistence.loading import Loader, LoadError
from keydbpy.persistence.own_snapshots import OwnSnapshots
from keydbpy.persistence.recovery import Recovery
from keydbpy.persistence.saver import Saver
from keydbpy.persistence.transfer import Transfer
from keydbpy.scripting.libraries import Libraries


class Persistence:
    """Until `load` has returned commands wait, or get `LOADING` after `announce_loading`.

    `load`, `step` and `cancel` belong to one thread, and `flush_step` may have another.
    """

    def __init__(
        self,
        engine: Engine,
        disk: Disk,
        libraries: Libraries,
        wake: Callable[[], None] = lambda: None,
    ) -> None:
        """`wake` is called, on any thread, when there is work for `step`."""
        self.engine = engine
        self.dataset = Dataset(engine, libraries)
        self.aof = AppendLog(engine, disk)
        self._own_snapshots = OwnSnapshots(disk, self.aof)
        self.saver = Saver(engine, self.dataset, disk, self._own_snapshots, wake)
        self.rewriter = Rewriter(engine, self.dataset, self.aof, wake)
        self.on_durable = self.aof.store.on_durable
        self.loaded = False
        self.load_started_ms = engine.clock.now_ms()
        self.keys_loaded = 0
        self._disk = disk
        # Keeps the gate from being closed again once it has opened. Only the gates come after it.
        self._gate_mutex = threading.Lock()
        self._was_on = self.aof_enabled()
        self._dispatcher = Dispatcher(engine)
        self.loader = Loader(self._dispatcher, self.dataset, disk)
        engine.status.set(Hold.LOADING, True)
        engine.gates.close(Cause.LOADING, lambda client, flags: POSTPONED)
        engine.config.watch(APPENDONLY, self._switch_aof)
        engine.config.watch(SAVE, self._settle_faults)
        engine.config.watch(STOP_WRITES_ON_BGSAVE_ERROR, self._settle_faults)

    def load(self) -> None:
        """Raises `LoadError`."""
        engine = self.engine
        try:
            origin = Recovery(self._dispatcher, self.loader, self.aof, self._disk).run()
            self._dispatcher.exclusively(
                lambda call: engine.journal.recovered(self.loader.position())
            )
            if self.rewriter.is_overdue():
                while self.rewriter.advance(self._dispatcher):
                    pass
            self.saver.start_counting()
            if origin == engine.config[DBFILENAME]:
                self._own_snapshots.claim(origin)
            elif origin is not None:
                self._own_snapshots.pass_over(engine.config[DBFILENAME])
        except OSError as error:
            self.rewriter.cancel(None)
            raise LoadError(error.filename or self.aof.layout.directory, reason(error)) from None
        self.keys_loaded = sum(map(engine.keyspace.size, range(engine.keyspace.databases)))
        if origin is not None:
            seconds = (engine.clock.now_ms() - self.load_started_ms) / 1000
            log.info("Loaded %d key(s) from %r in %.3f s", self.keys_loaded, origin, seconds)
        if skipped := self.loader.skipped_count():
            log.warning("The data lacks %d record(s) of the AOF, which failed", skipped)
        # Replayed commands are not this run's work.
        self._dispatcher.stats.reset()
        self.rewriter.attempts.count = 0
        self._dispatcher.exclusively(self._open)

    def announce_loading(self) -> None:
        """From any thread, once a load has gone on for too long to keep clients waiting."""
        with self._gate_mutex:
            if not self.loaded and self.loader.total_bytes:
                message = "LOADING Redis is loading the dataset in memory"
                self.engine.gates.refuse(Cause.LOADING, message, unless=flag.LOADING)

    def step(self) -> bool:
        """One piece of the snapshot and of the rewrite that are due. Says if there is more."""
        saving = self.saver.step(self._dispatcher)
        rewriting = self.rewriter.step(self._dispatcher)
        self.aof.tidy()
        return saving or rewriting

    def flush_step(self) -> None:
        """Sync the AOF when that is due, and try to get over a fault."""
        self.aof.store.tend()

    def cancel(self, why: str) -> None:
        """Give up the snapshot and the rewrite that are under way."""
        self.saver.cancel(OSError(errno.ECANCELED, why))
        self.rewriter.cancel(OSError(errno.ECANCELED, why))

    def close(self) -> bool:
        """Get all records to the disk. Needs no lock. False if that failed."""
        return self.engine.journal.commit() and self.aof.store.sync()

    def receive(self) -> Transfer:
        return Transfer(self.dataset, self.aof, self.rewriter, self.aof_enabled())

    def aof_enabled(self) -> bool:
        return self.engine.config[APPENDONLY]

    def durable_offset(self) -> int:
        return self.aof.store.durable_offset()

    def _open(self, call: Call) -> None:
        with self._gate_mutex:
            self.loaded = True
            self.engine.status.set(Hold.LOADING, False)
            self.engine.gates.open(Cause.LOADING)

    def _switch_aof(self, on: bool) -> None:
        if on == self._was_on:
            return
        if not self.loaded:
            raise ValueError("the AOF cannot be switched while the data is loading")
        self._was_on = on
        if on:
            self.rewriter.request()
        else:
            self.aof.stop()
            self.rewriter.settle()

    def _settle_faults(self, _: object) -> None:
        self.saver.settle()
        self.rewriter.settle()
