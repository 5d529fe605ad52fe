"""What a start loads, and how the AOF goes on from there."""

from keydbpy.config.settings.persistence import AOF_LOAD_TRUNCATED, APPENDONLY, DBFILENAME
from keydbpy.engine.dispatcher import Dispatcher
from keydbpy.log import log
from keydbpy.persistence.aof.appender import Appender
from keydbpy.persistence.aof.log import AppendLog
from keydbpy.persistence.aof.manifest import INCREMENT
from keydbpy.persistence.aof.records import checksum_of
from keydbpy.persistence.disk import Disk
from keydbpy.persistence.loading import Loader, LoadError, Tail


class Recovery:
    def __init__(self, dispatcher: Dispatcher, loader: Loader, aof: AppendLog, disk: Disk) -> None:
        self._dispatcher = dispatcher
        self._config = dispatcher.engine.config
        self._loader = loader
        self._aof = aof
        self._layout = aof.layout
        self._disk = disk

    def run(self) -> str | None:
        """Returns the file that the data came from. Raises `LoadError` or `OSError`."""
        disk, layout = self._disk, self._layout
        if not self._config[APPENDONLY]:
            if disk.exists(layout.manifest):
                log.warning("appendonly is off, so the AOF in %r is not loaded", layout.directory)
            return self._load_snapshot()
        if disk.exists(layout.manifest):
            self._resume()
            return layout.manifest
        self._refuse_orphans()
        if not disk.exists(layout.prefix):
            return self._load_snapshot()
        # The one file of KeyDB, and of Redis before 7. It is left as it is.
        self._accept(self._loader.load_files([layout.prefix]))
        return layout.prefix

    def _load_snapshot(self) -> str | None:
        path = self._config[DBFILENAME]
        if not self._disk.exists(path):
            return None
        self._loader.load_snapshot(path)
        return path

    def _refuse_orphans(self) -> None:
        """Starting afresh would remove what may be the only copy of the data."""
        disk, layout = self._disk, self._layout
        if not disk.exists(layout.directory) or disk.exists(layout.draft):
            return
        if any(layout.sequence_of(name) is not None for name in disk.names(layout.directory)):
            advice = "restore it, or move the folder away to start without them"
            raise LoadError(layout.manifest, f"it is missing but the AOF's files are not; {advice}")

    def _resume(self) -> None:
        layout = self._layout
        parts = self._loader.read_manifest(layout.manifest)
        tail = self._loader.load_parts(layout.directory, parts)
        self._accept(tail)
        # The process before may have died between renaming the manifest and syncing that.
        self._disk.sync_directory(layout.directory)
        appender: Appender | None = self._cut(tail)
        if appender and (parts[-1].kind != INCREMENT or tail.path != layout.path(parts[-1].name)):
            appender.close()
            appender = None
        size = self._loader.total_bytes - (tail.size - tail.sound_to)

        self._dispatcher.exclusively(lambda call: self._aof.resume(parts, size, appender))

    def _accept(self, tail: Tail) -> None:
        if not tail.is_torn():
            return
        if not self._config[AOF_LOAD_TRUNCATED]:
            advice = "run keydbpy-check --fix, or set aof-load-truncated"
            raise LoadError(tail.path, f"{tail.describe_tear()}; {advice}")
        log.warning("Cut the torn tail of the AOF %r: %s", tail.path, tail.describe_tear())

    def _cut(self, tail: Tail) -> Appender:
        file = self._disk.open(tail.path, writable=True)
        try:
            if tail.is_torn():
                file.truncate(tail.sound_to)
            file.sync()
            checksum = checksum_of(file, tail.unchecked_from, tail.sound_to)
        except OSError:
            file.close()
            raise
        return Appender(file, tail.sound_to, checksum)
