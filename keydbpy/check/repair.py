"""Shortens an AOF file, once a copy of it is safely on disk."""

import fcntl
import itertools
import os
import shutil
from contextlib import ExitStack
from pathlib import Path

from keydbpy.config.files import sync_directory
from keydbpy.persistence.disk import reason
from keydbpy.server.directory import LOCK_FILE


class RepairError(Exception):
    """The file is unchanged. The message says why."""


def cut(path: Path, size: int) -> Path:
    """Returns the copy's path."""
    try:
        with ExitStack() as stack:
            # The file is in the server's directory, or in the AOF's folder within that.
            for folder in list(path.resolve().parents)[:2]:
                if (folder / LOCK_FILE).exists():
                    lock = stack.enter_context(open(folder / LOCK_FILE, "rb"))
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    break
            file = stack.enter_context(open(path, "r+b"))
            copy = _keep_copy(path)
            file.truncate(size)
            os.fsync(file.fileno())
            return copy
    except BlockingIOError:
        raise RepairError("a server is using its directory") from None
    except OSError as error:
        raise RepairError(reason(error)) from None


def _keep_copy(path: Path) -> Path:
    names = (path.with_name(f"{path.name}.before-repair-{n}") for n in itertools.count(1))
    copy = next(name for name in names if not os.path.lexists(name))
    try:
        shutil.copy(path, copy)
        with open(copy, "rb") as file:
            os.fsync(file.fileno())
        sync_directory(path.parent)
    except OSError:
        copy.unlink(missing_ok=True)
        raise
    return copy
