"""Function libraries, as job files hold them."""

import re
from collections.abc import Mapping
from pathlib import Path

from keydbpy.cli import tables
from keydbpy.cli.definition import word
from keydbpy.cli.failures import Mistakes
from keydbpy.cli.sources import read_source

READERS: dict[str, tables.Reader] = {"file": tables.text, "code": word}


def from_options(name: str, options: Mapping[str, object], directory: Path) -> bytes:
    """The library's code. Raises `CliError` or `ValueError`."""
    mistakes = Mistakes()
    values = tables.read_options(options, READERS, {"script": "code"}, mistakes)
    mistakes.raise_any()
    if len(values) != 1:
        raise ValueError("a library needs exactly one of file and code")
    code = values["code"] if "code" in values else read_source(directory / values["file"])
    named = re.match(rb"#![^\n]*?\s(?i:name)=(\w+)", code)
    if not named or named[1] != name.encode():
        raise ValueError(f"its first line must be #!lua name={name}")
    return in_one_spelling(code)


def in_one_spelling(code: bytes) -> bytes:
    return code.replace(b"\r\n", b"\n").rstrip() + b"\n"
