"""Replaces the AOF by a new base and increment: to shrink it, or to start it."""

from collections.abc import Callable

from keydbpy.config.settings.persistence import (
    APPENDONLY,
    AUTO_AOF_REWRITE_MIN_SIZE,
    AUTO_AOF_REWRITE_PERCENTAGE,
)
from keydbpy.engine.call import Call
from keydbpy.engine.dispatcher import Dispatcher
from keydbpy.engine.engine import Engine
from keydbpy.log import log
from keydbpy.persistence.aof.log import AppendLog, Generation
from keydbpy.persistence.attempts import Attempts
from keydbpy.persistence.dataset import Dataset
from keydbpy.persistence.snapshot import Snapshot


class Rewriter:
    """From its mark on, records go to the old increment and to the new one.

    So the old AOF is whole until the new manifest is in place, and a failure costs nothing.
    One thread calls `step`; any may call `request`.
    """

    def __init__(
        self, engine: Engine, dataset: Dataset, aof: AppendLog, wake: Callable[[], None]
    ) -> None:
        self.attempts = Attempts(engine, "rewrite", "rewriting the AOF")
        self.snapshot: Snapshot | None = None
        self._wake = wake
        self._engine = engine
        self._dataset = dataset
        self._aof = aof
        self._requested = False
        self._running = False
        self._generation: Generation | None = None
        self._staged = False

    def is_busy(self) -> bool:
        return self._requested or self._running

    def is_overdue(self) -> bool:
        """The AOF is on, but has no base yet."""
        return self._engine.config[APPENDONLY] and self._aof.store.live is None

    def request(self) -> None:
        self._requested = True
        self._wake()

    def step(self, dispatcher: Dispatcher) -> bool:
        """Returns whether there is more to do."""
        if not self._running and not self._requested and not self._is_due():
            self.settle()
            return False
        try:
            self.advance(dispatcher)
        except OSError as error:
            self.cancel(error)
        return self.is_busy()

    def advance(self, dispatcher: Dispatcher) -> bool:
        """Do the next piece, starting if need be. After an exception, call `cancel`."""
        generation, snapshot = self._generation, self.snapshot
        if generation is None or snapshot is None:
            self._begin(dispatcher)
        elif self._staged and self._aof.store.staged is not generation.appender:
            self.cancel(None)
        elif chunk := snapshot.read(dispatcher):
            generation.base.write(chunk)
        else:
            generation.base.finish()
            if self._aof.publish(generation, self._staged):
                log.info("Wrote the AOF's base: %d key(s)", snapshot.keys_total)
                self.attempts.end(None)
                self._aof.tidy()
            self.cancel(None)
        return self._running

    def cancel(self, error: OSError | None) -> None:
        """Let go of the current rewrite, from the thread that calls `step`."""
        if self.snapshot is not None:
            self.snapshot.close()
        if self._generation is not None:
            self._aof.release(self._generation)
        if error is not None and self._running:
            self.attempts.end(error)
        self.snapshot = self._generation = None
        self.settle()
        self._running = False

    def settle(self) -> None:
        self.attempts.settle(self._engine.config[APPENDONLY])

    def _is_due(self) -> bool:
        config = self._engine.config
        if not config[APPENDONLY] or not self.attempts.may_start():
            return False
        if self.attempts.failures_in_a_row or self.is_overdue():
            return True
        size, base = self._aof.size(), self._aof.base_size
        percentage = config[AUTO_AOF_REWRITE_PERCENTAGE]
        if not percentage or size <= config[AUTO_AOF_REWRITE_MIN_SIZE]:
            return False
        return (size - base) * 100 >= base * percentage

    def _begin(self, dispatcher: Dispatcher) -> None:
        self._running = True
        self._requested = False
        self.attempts.start()
        generation = self._generation = self._aof.draft()

        def mark(call: Call) -> None:
            self._staged = self._engine.config[APPENDONLY]
            if self._staged:
                self._aof.stage(generation)
            self.snapshot = self._dataset.snapshot({b"aof-base": b"1"})

        dispatcher.exclusively(mark)
