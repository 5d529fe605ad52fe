"""The manifest, which says which files make up the AOF, and the names of those files."""

import os
import re
from dataclasses import dataclass

from keydbpy.protocol.text import as_utf8
from keydbpy.protocol.words import quote, split_words

BASE = "b"
INCREMENT = "i"
_REPLACED = "h"
MAX_SIZE = 2**20
_PART_SUFFIX = r"\.([0-9]{1,18})\.(base|incr)\.(rdb|aof)"


@dataclass(frozen=True)
class Part:
    name: str
    sequence: int
    kind: str


class Layout:
    """Where one server's AOF is."""

    def __init__(self, directory: str, prefix: str) -> None:
        self.directory = directory
        self.prefix = prefix
        self.manifest = self.path(f"{prefix}.manifest")
        # Made before any other file of an AOF, and renamed to be its manifest.
        self.draft = self.path(f"temp-{prefix}.manifest")
        self._numbered = re.compile(re.escape(prefix) + _PART_SUFFIX)

    def path(self, name: str) -> str:
        return os.path.join(self.directory, name)

    def parts(self, sequence: int) -> list[Part]:
        return [
            Part(f"{self.prefix}.{sequence}.base.rdb", sequence, BASE),
            Part(f"{self.prefix}.{sequence}.incr.aof", sequence, INCREMENT),
        ]

    def sequence_of(self, name: str) -> int | None:
        """None for a file that is no base or increment of this AOF."""
        match = self._numbered.fullmatch(name)
        return None if match is None else int(match[1])


def is_name_of_part(name: str) -> bool:
    return re.search(_PART_SUFFIX + "$", name) is not None


def render_manifest(parts: list[Part]) -> bytes:
    lines = []
    for part in parts:
        name = part.name if re.fullmatch(r"[\w.-]+", part.name, re.ASCII) else _quoted(part.name)
        lines.append(f"file {name} seq {part.sequence} type {part.kind}\n")
    return "".join(lines).encode()


def parse_manifest(data: bytes) -> list[Part]:
    """The files to load, in order. Raises `ValueError` with the line and the reason."""
    if len(data) > MAX_SIZE:
        raise ValueError("it is too large to be a manifest")
    parts: list[Part] = []
    for number, line in enumerate(as_utf8(data).splitlines(), 1):
        if not line.strip() or line.lstrip().startswith(b"#"):
            continue
        part = _parse_line(line)
        if part is None:
            raise ValueError(f"line {number} is not `file NAME seq NUMBER type b|i|h`")
        if any(part.name == other.name or part.kind == other.kind == BASE for other in parts):
            raise ValueError(f"line {number} repeats a file, or names a second base")
        if part.kind != _REPLACED:
            parts.append(part)
    if not parts:
        raise ValueError("it names no file")
    return sorted(parts, key=lambda part: (part.kind != BASE, part.sequence))


def _parse_line(line: bytes) -> Part | None:
    words = split_words(line)
    if words is None or len(words) % 2:
        return None
    fields = {name.lower(): value for name, value in zip(words[::2], words[1::2], strict=True)}
    name, sequence, kind = (fields.get(field, b"") for field in (b"file", b"seq", b"type"))
    if not re.fullmatch(rb"[^/\0]+", name) or not re.fullmatch(rb"[0-9]{1,18}", sequence):
        return None
    letter = kind.decode("latin-1").lower()
    if letter not in (BASE, INCREMENT, _REPLACED):
        return None
    return Part(os.fsdecode(name), int(sequence), letter)


def _quoted(name: str) -> str:
    return quote(os.fsencode(name))
