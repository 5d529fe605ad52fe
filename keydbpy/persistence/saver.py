"""Saves snapshots to `dbfilename`: on request, by the `save` rules and at shutdown."""

import re
import threading
from collections.abc import Callable

from keydbpy.config.settings.persistence import DBFILENAME, SAVE
from keydbpy.engine.call import Call
from keydbpy.engine.dispatcher import Dispatcher
from keydbpy.engine.engine import Engine
from keydbpy.log import log
from keydbpy.persistence.attempts import Attempts
from keydbpy.persistence.dataset import Dataset
from keydbpy.persistence.disk import Disk, reason
from keydbpy.persistence.files import NewFile, remove_quietly
from keydbpy.persistence.own_snapshots import OwnSnapshots
from keydbpy.persistence.snapshot import Snapshot

_DRAFT = re.compile(r"temp-keydbpy-[0-9]+\.rdb")

# Told why a save failed, or None.
OnDone = Callable[[str | None], object]


class Save:
    def __init__(self, number: int, snapshot: Snapshot, changes: int) -> None:
        self.number = number
        self.snapshot = snapshot
        self.changes = changes
        self.file: NewFile | None = None
        self.on_done: OnDone | None = None
        self.withdrawn = False


class Saver:
    """`busy` is set with every lock held, and cleared by the thread that calls `step`.

    `_mutex` keeps an older snapshot, or a withdrawn one, from replacing a newer one. Only the
    lock of `OwnSnapshots` is taken under it.
    """

    def __init__(
        self,
        engine: Engine,
        dataset: Dataset,
        disk: Disk,
        own: OwnSnapshots,
        wake: Callable[[], None],
    ) -> None:
        self.busy = False
        self.running: Save | None = None
        self.attempts = Attempts(engine, "snapshot", "saving a snapshot")
        # Unix seconds.
        self.last_save = engine.clock.now_ms() // 1000
        self._wake = wake
        self._engine = engine
        self._dataset = dataset
        self._disk = disk
        self._own = own
        # Requested by a unit that has not ended. Guarded by having every lock.
        self._scheduled = False
        self._mutex = threading.Lock()
        self._marked = 0
        self._published = 0
        self._saved_changes = 0
        self._saved_at = engine.clock.monotonic()

    def start_counting(self) -> None:
        """After the load at start."""
        self._saved_changes = self._dataset.changes()
        for name in self._disk.names("."):
            if _DRAFT.fullmatch(name):
                remove_quietly(self._disk, name)

    def unsaved_changes(self) -> int:
        return self._dataset.changes() - self._saved_changes

    def request(self, call: Call, on_done: OnDone | None = None) -> bool:
        """With every lock held: save the data as this unit leaves it. False if one is under way."""
        if self.busy:
            return False
        self.busy = self._scheduled = True
        self.attempts.start()

        def start() -> None:
            if not self._scheduled:
                return
            self._scheduled = False
            save = self.mark()
            save.on_done = on_done
            self.running = save
            self._wake()

        call.after_commit(start)
        return True

    def unschedule(self) -> bool:
        """With every lock held: take back what this unit has requested, if anything."""
        if not self._scheduled:
            return False
        self.busy = self._scheduled = False
        return True

    def withdraw(self) -> bool:
        """Keep the running save from replacing the file. False if there is none, or it has."""
        with self._mutex:
            save = self.running
            if save is None or save.number <= self._published:
                return False
            save.withdrawn = True
            return True

    def mark(self) -> Save:
        """With every lock held and the unit committed."""
        self._marked += 1
        return Save(self._marked, self._dataset.snapshot({}), self._dataset.changes())

    def step(self, dispatcher: Dispatcher) -> bool:
        """Returns whether there is more to do."""
        if not self.busy and self._is_due():
            dispatcher.exclusively(self.request)
        save = self.running
        if save is None:
            self.settle()
            return False
        try:
            if self.advance(save, dispatcher):
                return True
        except OSError as error:
            self._end(save, error)
        else:
            self._end(save, None)
        return False

    def advance(self, save: Save, dispatcher: Dispatcher) -> bool:
        """Write one piece. Returns whether there are more; after a failure there are none."""
        try:
            if save.file is None:
                save.file = NewFile(self._disk, f"temp-keydbpy-{save.number}.rdb")
            if save.withdrawn:
                _abandon(save)
                return False
            if chunk := save.snapshot.read(dispatcher):
                save.file.write(chunk)
                return True
            save.file.finish()
            self._publish(save, save.file)
        except Exception:
            _abandon(save)
            raise
        return False

    def settle(self) -> None:
        self.attempts.settle(bool(self._engine.config[SAVE]))

    def cancel(self, error: OSError) -> None:
        """From the thread that calls `step`."""
        if self.running is not None:
            _abandon(self.running)
            self._end(self.running, error)

    def _is_due(self) -> bool:
        rules = self._engine.config[SAVE]
        if not rules or not self.attempts.may_start():
            return False
        if self.attempts.failures_in_a_row:
            return True
        age = self._engine.clock.monotonic() - self._saved_at
        return any(age >= seconds and self.unsaved_changes() >= count for seconds, count in rules)

    def _publish(self, save: Save, file: NewFile) -> None:
        with self._mutex:
            if save.withdrawn or save.number < self._published:
                file.discard()
                return
            name = self._engine.config[DBFILENAME]
            self._own.make_way(name)
            self._disk.rename(file.path, name)
            self._published = save.number
            self._own.claim(name)
            self._disk.sync_directory(".")
            self._saved_changes = save.changes
            self._saved_at = self._engine.clock.monotonic()
            self.last_save = self._engine.clock.now_ms() // 1000
        log.info("Saved a snapshot of %d key(s), %d bytes", save.snapshot.keys_total, file.size)

    def _end(self, save: Save, error: OSError | None) -> None:
        problem = None if error is None else reason(error)
        if save.withdrawn:
            problem = "it was cancelled"
            log.info("Cancelled the snapshot, as asked")
        else:
            self.attempts.end(error)
        self.settle()
        self.running = None
        self.busy = False
        if save.on_done is not None:
            save.on_done(problem)


def _abandon(save: Save) -> None:
    save.snapshot.close()
    if save.file is not None:
        save.file.discard()
