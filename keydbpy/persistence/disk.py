"""All file access, as objects that a test can replace. Any method may raise `OSError`."""

import ctypes
import errno
import os
import resource
from collections.abc import Callable
from typing import Protocol

from keydbpy.config.files import sync_directory

_KEEP_SIZE = 1
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class File(Protocol):
    """It has no position, so one thread may sync it while another writes."""

    def size(self) -> int: ...

    def read(self, offset: int, count: int) -> bytes:
        """Fewer bytes only at the end of the file."""

    def write(self, offset: int, data: bytes) -> None:
        """Hand all of `data` to the kernel. After a failure, any part of it may be there."""

    def reserve(self, offset: int, count: int) -> None:
        """Make sure that this range can be written, without changing the file's size."""

    def truncate(self, size: int) -> None: ...

    def sync(self) -> None:
        """After a failure, what was written since the last success may never reach the disk."""

    def close(self) -> None:
        """Never fails."""


class Disk(Protocol):
    """A new, renamed or removed name survives a power cut only after `sync_directory`."""

    def open(self, path: str, writable: bool = False) -> File: ...

    def create(self, path: str) -> File:
        """An empty file, in place of any that has this name."""

    def exists(self, path: str) -> bool: ...

    def names(self, directory: str) -> list[str]: ...

    def rename(self, old: str, new: str) -> None: ...

    def remove(self, path: str) -> None: ...

    def make_directory(self, path: str) -> None:
        """It may exist already."""

    def sync_directory(self, path: str) -> None: ...


def _find_fallocate() -> Callable[[int, int, int, int], int] | None:
    """Linux's call. `os.posix_fallocate` would pad the file with zeros."""
    library = ctypes.CDLL(None, use_errno=True)
    if not hasattr(library, "fallocate"):
        return None
    function = getattr(library, "fallocate64", library.fallocate)
    function.argtypes = [ctypes.c_int, ctypes.c_int, ctypes.c_int64, ctypes.c_int64]
    return function


_fallocate = _find_fallocate()


class SystemFile:
    def __init__(self, path: str, flags: int) -> None:
        self._fd = os.open(path, flags, 0o644)

    def size(self) -> int:
        return os.fstat(self._fd).st_size

    def read(self, offset: int, count: int) -> bytes:
        return os.pread(self._fd, count, offset)

    def write(self, offset: int, data: bytes) -> None:
        written = os.pwrite(self._fd, data, offset)
        while written < len(data):
            written += os.pwrite(self._fd, memoryview(data)[written:], offset + written)

    def reserve(self, offset: int, count: int) -> None:
        limit = resource.getrlimit(resource.RLIMIT_FSIZE)[0]
        if limit != resource.RLIM_INFINITY and offset + count > limit:
            raise OSError(errno.EFBIG, os.strerror(errno.EFBIG))
        if _fallocate is not None and _fallocate(self._fd, _KEEP_SIZE, offset, count) != 0:
            code = ctypes.get_errno()
            if code in _NO_ROOM:
                raise OSError(code, os.strerror(code))

    def truncate(self, size: int) -> None:
        os.ftruncate(self._fd, size)

    def sync(self) -> None:
        getattr(os, "fdatasync", os.fsync)(self._fd)

    def close(self) -> None:
        fd, self._fd = self._fd, -1
        try:
            os.close(fd)
        except OSError:
            pass


class SystemDisk:
    """The machine's files."""

    def open(self, path: str, writable: bool = False) -> File:
        return SystemFile(path, os.O_RDWR if writable else os.O_RDONLY)

    def create(self, path: str) -> File:
        return SystemFile(path, os.O_RDWR | os.O_CREAT | os.O_TRUNC)

    def exists(self, path: str) -> bool:
        # Only "not found" means no: a file that cannot be reached must not be taken for none.
        try:
            os.lstat(path)
        except FileNotFoundError:
            return False
        return True

    def names(self, directory: str) -> list[str]:
        return os.listdir(directory)

    def rename(self, old: str, new: str) -> None:
        os.replace(old, new)

    def remove(self, path: str) -> None:
        os.remove(path)

    def make_directory(self, path: str) -> None:
        os.makedirs(path, exist_ok=True)

    def sync_directory(self, path: str) -> None:
        sync_directory(path)


def reason(error: OSError) -> str:
    return error.strerror or str(error)
