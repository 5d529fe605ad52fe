"""Passes over whole strings, for bitmaps. Compiled, `bytewise.pyx` takes this module's place."""

import re
from typing import Final

# A long string is counted this many bytes at a time, so that it is never copied whole.
_CHUNK: Final = 1 << 16
_INVERTED: Final = bytes(range(255, -1, -1))


def ones_in(data: bytes | bytearray, start: int, stop: int) -> int:
    """How many bits are set in `data[start:stop]`, which must be inside the string."""
    chunks = (data[at : min(at + _CHUNK, stop)] for at in range(start, stop, _CHUNK))
    return sum(int.from_bytes(chunk, "little").bit_count() for chunk in chunks)


def first_other_than(data: bytes | bytearray, byte: int, start: int, stop: int) -> int:
    """The index of the first byte of `data[start:stop]` that is not `byte`, or -1."""
    match = re.compile(rb"[^\x%02x]" % byte).search(data, start, stop)
    return -1 if match is None else match.start()


def invert(data: bytes | bytearray) -> bytes:
    return bytes(data.translate(_INVERTED))


def combine(operation: bytes, sources: list[bytes | bytearray]) -> bytes:
    """AND, OR or XOR. Shorter strings are taken to end in zeros."""
    result = int.from_bytes(sources[0], "little")
    for source in sources[1:]:
        number = int.from_bytes(source, "little")
        if operation == b"AND":
            result &= number
        elif operation == b"OR":
            result |= number
        else:
            result ^= number
    return result.to_bytes(max([len(source) for source in sources]), "little")
