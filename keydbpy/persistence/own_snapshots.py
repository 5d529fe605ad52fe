"""Keeps a save from replacing a snapshot that this data set neither saved nor came from."""

import itertools
import os
import threading
from contextlib import closing, suppress
from zlib import crc32

from keydbpy.log import log
from keydbpy.persistence.aof.log import AppendLog
from keydbpy.persistence.disk import Disk

# The time of a snapshot is in its first bytes, and its checksum in its last.
_SAMPLE = 4096
_MAX_NOTE = 64


class OwnSnapshots:
    """A backup that was put in place is an older file of the same data, so files are compared.

    While there is an AOF, a note beside it says which snapshot goes with it. The note is only
    ever a reason to replace a file, so losing it costs one needless copy.

    `_mutex` guards `_known`, which has one entry for each `dbfilename` that was in use.
    """

    def __init__(self, disk: Disk, aof: AppendLog) -> None:
        self._disk = disk
        self._aof = aof
        self._note = aof.layout.path(f"{aof.layout.prefix}.snapshot")
        self._mutex = threading.Lock()
        self._known: dict[str, bytes] = {}

    def claim(self, name: str) -> None:
        """The file was just saved or loaded."""
        with self._mutex, suppress(OSError):
            self._known[name] = fingerprint = self._fingerprint(name)
            if self._aof.store.live is not None:
                with closing(self._disk.create(self._note)) as note:
                    note.write(0, fingerprint)
                    note.sync()

    def pass_over(self, name: str) -> None:
        """An AOF was loaded in the file's place. Raises `OSError`."""
        if not self._disk.exists(name):
            return
        with self._mutex, suppress(OSError), closing(self._disk.open(self._note)) as note:
            if note.read(0, _MAX_NOTE) == (fingerprint := self._fingerprint(name)):
                self._known[name] = fingerprint
        if name in self._known:
            log.info("%r is not loaded, because the AOF is", name)
        else:
            log.warning(
                "%r is not loaded, because the AOF is, and is not known as that AOF's snapshot. "
                "The next save sets it aside. To restore it, stop with SHUTDOWN NOSAVE and move "
                "the AOF away",
                name,
            )

    def make_way(self, name: str) -> None:
        """Before a new snapshot takes this name. Raises `OSError`."""
        disk = self._disk
        if not disk.exists(name):
            return
        with self._mutex, suppress(PermissionError):
            if self._fingerprint(name) == self._known.get(name):
                return
        stem, suffix = os.path.splitext(name)
        names = (f"{stem}.set-aside-{number}{suffix}" for number in itertools.count(1))
        aside = next(other for other in names if not disk.exists(other))
        disk.rename(name, aside)
        log.warning("This data set did not come from %r, which is now %r", name, aside)

    def _fingerprint(self, name: str) -> bytes:
        with closing(self._disk.open(name)) as file:
            size = file.size()
            ends = file.read(0, _SAMPLE) + file.read(max(size - _SAMPLE, 0), _SAMPLE)
        return b"%d %08x\n" % (size, crc32(ends))
