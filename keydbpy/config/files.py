"""Text files that people edit: reading them as they were saved, and replacing them safely."""

from __future__ import annotations

import errno
import os
import stat
import tempfile
from pathlib import Path
from typing import NamedTuple

from keydbpy.protocol.replies import to_text
from keydbpy.protocol.text import as_utf8

MAX_FILE_BYTES = 16 * 2**20
# In place of a path.
STDIN = "<stdin>"


class ConfigError(Exception):
    """The server cannot start as configured. The message is one line for the user."""


class Directive(NamedTuple):
    """One line of a file, or one flag."""

    origin: str
    name: str
    words: list[bytes]

    @staticmethod
    def of(origin: str, words: list[bytes]) -> Directive:
        return Directive(origin, to_text(words[0].lower()), words[1:])

    def error(self, reason: str) -> ConfigError:
        return ConfigError(f"{self.origin}: {reason}")


def read_lines(path: str) -> list[bytes]:
    """Without their endings or a byte order mark."""
    try:
        with open(0 if path is STDIN else path, "rb", closefd=path is not STDIN) as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise ConfigError(f"cannot read {path!r}: {error.strerror}") from None
    if len(data) > MAX_FILE_BYTES:
        raise ConfigError(f"{path!r} is larger than {MAX_FILE_BYTES // 2**20} MB")
    try:
        text = as_utf8(data)
    except UnicodeError:
        raise ConfigError(f"{path!r} is not valid UTF-16; save it as UTF-8") from None
    if b"\0" in text:
        raise ConfigError(f"{path!r} has NUL bytes, as UTF-16 does; save it as UTF-8")
    return text.splitlines()


def replace_file(path: str, lines: list[bytes]) -> None:
    """A crash leaves the old file or the new. Its mode stays; a new one is its owner's alone."""
    try:
        _replace(Path(path).resolve(), lines)
    except OSError as error:
        raise ConfigError(f"cannot write {path!r}: {error.strerror}") from None


def _replace(target: Path, lines: list[bytes]) -> None:
    descriptor, temporary = tempfile.mkstemp(prefix=f".{target.name}.", dir=target.parent)
    try:
        with open(descriptor, "wb") as file:
            if target.exists():
                os.fchmod(descriptor, stat.S_IMODE(target.stat().st_mode))
            file.writelines(line + b"\n" for line in lines)
            file.flush()
            os.fsync(descriptor)
        os.replace(temporary, target)
    except OSError:
        os.unlink(temporary)
        raise
    sync_directory(target.parent)


def sync_directory(path: str | Path) -> None:
    """Make its names durable, unless its file system has no way to, as some network ones lack."""
    directory = os.open(path, os.O_RDONLY)
    try:
        os.fsync(directory)
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.EBADF, errno.ENOTSUP):
            raise
    finally:
        os.close(directory)
