"""The AOF's files, and the one step that replaces them: renaming a new manifest into place."""

import errno
import threading
from contextlib import suppress

from keydbpy.config.settings.persistence import APPENDDIRNAME, APPENDFILENAME
from keydbpy.engine.engine import Engine
from keydbpy.persistence.aof.appender import Appender
from keydbpy.persistence.aof.manifest import Layout, Part, render_manifest
from keydbpy.persistence.aof.store import Store
from keydbpy.persistence.disk import Disk
from keydbpy.persistence.files import NewFile, remove_quietly


class Generation:
    """A base and an increment that no manifest names yet."""

    def __init__(self, parts: list[Part], base: NewFile, appender: Appender) -> None:
        self.parts = parts
        self.base = base
        self.appender = appender
        self.published = False


class AppendLog:
    """The manifest always names one whole history, whatever fails and whenever.

    `_mutex` comes after any stripe's lock and before the journal's locks. It guards the manifest,
    the lists of files, and which appenders the store uses.
    """

    def __init__(self, engine: Engine, disk: Disk) -> None:
        self.layout = Layout(engine.config[APPENDDIRNAME], engine.config[APPENDFILENAME])
        self.store = Store(engine)
        # The AOF's size when it was loaded or last rewritten.
        self.base_size = 0
        self._closed_size = 0
        self._journal = engine.journal
        self._disk = disk
        self._mutex = threading.Lock()
        self._parts: list[Part] = []
        self._drafts: list[Generation] = []
        self._replaced: list[Part] = []
        self._sequence = 0
        self._untidy = False

    def size(self) -> int:
        live = self.store.live
        return self._closed_size + (0 if live is None else live.size)

    def resume(self, parts: list[Part], size: int, appender: Appender | None) -> None:
        """Go on with an AOF that was just loaded, with every lock held."""
        with self._mutex:
            self._parts = parts
            self._sequence = max(part.sequence for part in parts)
            self.base_size = size
            self._closed_size = size - (0 if appender is None else appender.size)
            self._untidy = True
            self._connect(appender, None)

    def draft(self) -> Generation:
        """Needs no lock. It ends with `publish` or `replace_history`, and always `release`."""
        disk, layout = self._disk, self.layout
        with self._mutex:
            disk.make_directory(layout.directory)
            if not disk.exists(layout.manifest):
                disk.create(layout.draft).close()
                disk.sync_directory(layout.directory)
            disk.sync_directory(".")
            used = [layout.sequence_of(name) or 0 for name in disk.names(layout.directory)]
            self._sequence = max([self._sequence, *used]) + 1
            parts = layout.parts(self._sequence)
            base = NewFile(disk, layout.path(parts[0].name))
            try:
                appender = Appender(disk.create(layout.path(parts[1].name)), 0, 0)
            except OSError:
                base.discard()
                raise
            self._drafts.append(Generation(parts, base, appender))
            return self._drafts[-1]

    def stage(self, generation: Generation) -> None:
        """At a rewrite's mark, with every lock held: its increment gets all later records too."""
        with self._mutex:
            self._require_stored()
            self._connect(self.store.live, generation.appender)

    def publish(self, generation: Generation, staged: bool) -> bool:
        """Make a finished rewrite the AOF. False if the AOF was stopped or replaced meanwhile."""
        generation.appender.sync()
        with self._mutex:
            if self.store.staged is not (generation.appender if staged else None):
                return False
            if not staged and self.store.live is not None:
                return False
            self._replace_manifest(generation, staged)
            if staged:
                self.store.use(generation.appender, None)
            return True

    def replace_history(self, generation: Generation) -> None:
        """Make the AOF that of another data set, with every lock held."""
        with self._mutex:
            self._require_stored()
            self._replace_manifest(generation, True)
            self._connect(generation.appender, None)

    def release(self, generation: Generation) -> None:
        """Remove a generation's files, unless it has become the AOF."""
        with self._mutex:
            self._drafts.remove(generation)
            store = self.store
            if store.staged is generation.appender:
                store.use(store.live, None)
            if store.live is not generation.appender:
                generation.appender.close()
        if not generation.published:
            generation.base.discard()
            remove_quietly(self._disk, self.layout.path(generation.parts[1].name))

    def stop(self) -> None:
        """With every lock held. The files stay."""
        with self._mutex:
            self._journal.commit()
            self.store.sync()
            self._connect(None, None)

    def tidy(self) -> None:
        """Remove the files of earlier generations. Needs no lock."""
        if not self._untidy:
            return
        disk, layout = self._disk, self.layout
        unwanted: set[str] = set()
        with self._mutex, suppress(OSError):
            # Until the manifest is surely on disk, a power cut could bring the old one back.
            disk.sync_directory(layout.directory)
            names = disk.names(layout.directory)
            unwanted = {name for name in names if layout.sequence_of(name) is not None}
            unwanted.update(part.name for part in self._replaced)
            for parts in (self._parts, *(generation.parts for generation in self._drafts)):
                unwanted.difference_update(part.name for part in parts)
            self._replaced = []
            self._untidy = False
        for name in sorted(unwanted):
            remove_quietly(disk, layout.path(name))

    def _connect(self, live: Appender | None, staged: Appender | None) -> None:
        """Also makes the next record name its database, as a new file needs."""
        self._journal.set_store(None if live is None and staged is None else self.store.write)
        self.store.use(live, staged)

    def _require_stored(self) -> None:
        """Records that are offered again later would land after a base that already has them."""
        if not self._journal.commit():
            raise OSError(errno.EIO, "the AOF has not taken the latest writes")

    def _replace_manifest(self, generation: Generation, in_use: bool) -> None:
        disk, layout = self._disk, self.layout
        draft = disk.create(layout.draft)
        try:
            draft.write(0, render_manifest(generation.parts))
            draft.sync()
        finally:
            draft.close()
        self._sync_names()
        disk.rename(layout.draft, layout.manifest)
        generation.published = True
        self._replaced += self._parts
        self._parts = generation.parts
        self._closed_size = generation.base.size
        self.base_size = generation.base.size + generation.appender.size
        self._untidy = True
        try:
            self._sync_names()
        except OSError as error:
            if not in_use:
                raise
            self.store.insist_on(self._sync_names, error)

    def _sync_names(self) -> None:
        self._disk.sync_directory(self.layout.directory)
