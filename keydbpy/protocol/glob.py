"""Redis's glob patterns, matched in time bounded by pattern length times text length."""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import Final

from keydbpy.protocol.replies import CommandError

MAX_PATTERN: Final = 64 * 1024
_CACHED_PATTERN: Final = 256
_BACKSLASH: Final = ord("\\")


def matcher(pattern: bytes, ignore_case: bool = False) -> Callable[[bytes], object]:
    """A function whose result is true for the texts that `pattern` matches."""
    if len(pattern) > MAX_PATTERN:
        raise CommandError(f"ERR pattern is longer than {MAX_PATTERN} bytes")
    if len(pattern) > _CACHED_PATTERN:
        compiled = _compile(pattern, ignore_case)
        re.purge()  # or `re` would keep hundreds of long patterns alive
        return compiled
    return _compile_cached(pattern, ignore_case)


def _compile(pattern: bytes, ignore_case: bool) -> Callable[[bytes], object]:
    # Between two stars the leftmost match is always right, so each is an atomic group and
    # nothing is tried twice.
    first, *rest = _runs_between_stars(pattern)
    middle = b"".join(b"(?>.*?" + run + b")" for run in rest[:-1] if run)
    last = b".*" + rest[-1] if rest else b""
    flags = re.DOTALL | (re.IGNORECASE if ignore_case else 0)
    return re.compile(first + middle + last, flags).fullmatch


_compile_cached: Final = lru_cache(maxsize=1024)(_compile)


def _runs_between_stars(pattern: bytes) -> list[bytes]:
    runs: list[list[bytes]] = [[]]
    position = 0
    while position < len(pattern):
        byte = pattern[position]
        position += 1
        if byte == ord("*"):
            runs.append([])
        elif byte == ord("?"):
            runs[-1].append(b".")
        elif byte == ord("["):
            expression, position = _character_class(pattern, position)
            runs[-1].append(expression)
        else:
            if byte == _BACKSLASH and position < len(pattern):
                byte = pattern[position]
                position += 1
            runs[-1].append(b"\\x%02x" % byte)
    return [b"".join(run) for run in runs]


def _character_class(pattern: bytes, position: int) -> tuple[bytes, int]:
    """A class that is never closed ends with the pattern."""
    negated = pattern[position : position + 1] == b"^"
    position += negated
    ranges = []
    while position < len(pattern) and pattern[position] != ord("]"):
        low = high = pattern[position]
        if low == _BACKSLASH and position + 1 < len(pattern):
            position += 1
            low = high = pattern[position]
        elif position + 2 < len(pattern) and pattern[position + 1] == ord("-"):
            position += 2
            high = pattern[position]
        position += 1
        ranges.append(b"\\x%02x-\\x%02x" % (min(low, high), max(low, high)))
    if not ranges:
        return (b"." if negated else b"(?!)"), position + 1
    return b"[" + b"^" * negated + b"".join(ranges) + b"]", position + 1
