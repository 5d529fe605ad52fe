"""Reads Lua and TOML files, however an editor has saved them."""

import re
from pathlib import Path

from keydbpy.protocol.text import as_utf8

MAX_FILE = 64 * 2**20


def read_source(path: Path) -> bytes:
    """With no byte order mark or blank lines at the end, and LF. Raises `ValueError`."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_FILE + 1)
    except OSError as error:
        raise ValueError(f"cannot read {path}: {error.strerror}") from None
    if len(data) > MAX_FILE:
        raise ValueError(f"{path} is larger than {MAX_FILE >> 20} MiB")
    try:
        data = as_utf8(data)
    except UnicodeError:
        raise ValueError(f"{path} is not valid UTF-16; save it as UTF-8") from None
    if b"\0" in data[:2]:
        raise ValueError(f"{path} looks like UTF-16 with no byte order mark; save it as UTF-8")
    data = re.sub(rb"\r\n?", b"\n", data).rstrip()
    if not data:
        raise ValueError(f"{path}: the file is empty")
    return data + b"\n"
