"""A disk in memory, which can fail, and can lose what was not synced."""

import errno
import posixpath


class Crash(BaseException):
    """The process has died in the middle of what it was doing."""


class Inode:
    def __init__(self):
        self.data = bytearray()
        self.synced = b""


class Storage:
    """What outlives a process."""

    def __init__(self, chance):
        self.chance = chance
        self.files = {}
        self.directories = {"."}
        self.failing = False
        self._durable = {}
        # Changes of names since their directory was synced: dicts of path to inode or None.
        self._changes = []

    def change_names(self, change):
        _apply(self.files, change)
        self._changes.append(change)

    def sync_directory(self, path):
        for change in list(self._changes):
            if any((posixpath.dirname(name) or ".") == path for name in change):
                _apply(self._durable, change)
                self._changes.remove(change)

    def cut_power(self):
        """Some of the unsynced names survive, in order, and some of each file's unsynced end."""
        for change in self._changes[: self.chance.randint(0, len(self._changes))]:
            _apply(self._durable, change)
        self._changes = []
        self.files = dict(self._durable)
        for inode in self.files.values():
            kept = inode.synced
            if inode.data.startswith(kept):
                kept = bytes(inode.data[: self.chance.randint(len(kept), len(inode.data))])
            inode.data, inode.synced = bytearray(kept), kept


def _apply(files, change):
    for path, inode in change.items():
        if inode is None:
            files.pop(path, None)
        else:
            files[path] = inode


class SimulatedDisk:
    """One process's use of a `Storage`. The process dies after `fuse` more changes."""

    def __init__(self, storage):
        self.storage = storage
        self.fuse = float("inf")

    @property
    def dead(self):
        return self.fuse < 0

    def before_change(self):
        self.fuse -= 1
        if self.dead:
            raise Crash
        if self.storage.failing:
            raise OSError(errno.ENOSPC, "No space left on device")

    def open(self, path, writable=False):
        return SimulatedFile(self, self._inode(path))

    def create(self, path):
        self.before_change()
        self.storage.change_names({posixpath.normpath(path): Inode()})
        return self.open(path)

    def exists(self, path):
        path = posixpath.normpath(path)
        return path in self.storage.files or path in self.storage.directories

    def names(self, directory):
        if not self.exists(directory):
            raise FileNotFoundError(errno.ENOENT, "No such file or directory", directory)
        places = map(posixpath.split, self.storage.files)
        return [name for parent, name in places if (parent or ".") == posixpath.normpath(directory)]

    def rename(self, old, new):
        self.before_change()
        change = {posixpath.normpath(old): None, posixpath.normpath(new): self._inode(old)}
        self.storage.change_names(change)

    def remove(self, path):
        self._inode(path)
        self.before_change()
        self.storage.change_names({posixpath.normpath(path): None})

    def make_directory(self, path):
        self.storage.directories.add(posixpath.normpath(path))

    def sync_directory(self, path):
        self.before_change()
        self.storage.sync_directory(posixpath.normpath(path))

    def _inode(self, path):
        try:
            return self.storage.files[posixpath.normpath(path)]
        except KeyError:
            raise FileNotFoundError(errno.ENOENT, "No such file or directory", path) from None


class SimulatedFile:
    def __init__(self, disk, inode):
        self._disk = disk
        self._inode = inode

    def size(self):
        return len(self._inode.data)

    def read(self, offset, count):
        return bytes(self._inode.data[offset : offset + count])

    def write(self, offset, data):
        if self._disk.dead:
            raise Crash
        assert offset <= self.size(), "a write would leave a hole"
        try:
            self._disk.before_change()
        except (Crash, OSError):
            data = data[: self._disk.storage.chance.randint(0, len(data))]
            raise
        finally:
            self._inode.data[offset : offset + len(data)] = data

    def reserve(self, offset, count):
        self._disk.before_change()

    def truncate(self, size):
        self._disk.before_change()
        del self._inode.data[size:]

    def sync(self):
        self._disk.before_change()
        self._inode.synced = bytes(self._inode.data)

    def close(self):
        pass
