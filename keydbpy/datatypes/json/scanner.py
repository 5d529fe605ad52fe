"""Finds values in compact text. Compiled, `scanner.pyx` takes this module's place.

The text must come from `values.parse`, and `start` must be where a value starts: compiled,
anything else can crash. Each function takes time in proportion to the text that it passes over.
"""

import re
from collections.abc import Iterator
from itertools import islice
from typing import Final, TypeAlias

# Where a value starts, and where it ends.
Span: TypeAlias = tuple[int, int]

_STRING: Final = rb'"(?:[^"\\]++|\\.)*+"'
_SCALAR: Final = re.compile(_STRING + rb"|[^,\]}]++")
_TO_BRACKET: Final = re.compile(rb'(?:[^][{}"]++|' + _STRING + rb")*+.")
_PLAIN_STEP: Final = re.compile(rb"(?:\.|^)([\w\x80-\xff-]+)|\[(\d{1,9})\]")


def end_of(text: bytes, start: int) -> int:
    if text[start] not in b"[{":
        return _after(_SCALAR, text, start)
    depth, position = 1, start + 1
    while depth:
        position = _after(_TO_BRACKET, text, position)
        depth += 1 if text[position - 1] in b"[{" else -1
    return position


def member(text: bytes, start: int, name: bytes) -> int:
    """Where that member's value starts. -1 if it is absent, or this is no object.

    `name` is quoted.
    """
    if text.startswith(b"{", start):
        position = start + 1
        for value, end in _each_child(text, start):
            if text.startswith(name, position):
                return value
            position = end + 1
    return -1


def element(text: bytes, start: int, index: int) -> int:
    """Where that element starts. -1 if it is absent, or this is no array.

    A negative index counts from the end.
    """
    if not text.startswith(b"[", start):
        return -1
    if index < 0:
        index += count(text, start)
    if not 0 <= index < len(text):
        return -1
    return next(islice(_each_child(text, start), index, None), (-1, -1))[0]


def count(text: bytes, start: int) -> int:
    """Of an array's elements or an object's members."""
    return sum(1 for _ in _each_child(text, start))


def children(text: bytes, start: int) -> list[Span]:
    """An array's elements or an object's values. A scalar has none."""
    return list(_each_child(text, start))


def containers(text: bytes, start: int) -> list[Span]:
    """The arrays and objects in a value, with itself, in the order of their starts."""
    if text[start] not in b"[{":
        return []
    found, opened, position = [(start, 0)], [0], start + 1
    while opened:
        position = _after(_TO_BRACKET, text, position)
        if text[position - 1] in b"[{":
            opened.append(len(found))
            found.append((position - 1, 0))
        else:
            index = opened.pop()
            found[index] = (found[index][0], position)
    return found


def locate(text: bytes, path: bytes) -> int:
    """A short cut that needs no parsed path: where the value of one like `$.a.b[2]` starts.

    -1 if the path is not that plain, or finds nothing.
    """
    start, position = 0, int(path.startswith(b"$") or path == b".")
    while position < len(path) and start >= 0:
        step = _PLAIN_STEP.match(path, position)
        if step is None:
            return -1
        name, index = step.groups()
        start = member(text, start, b'"%b"' % name) if name else element(text, start, int(index))
        position = step.end()
    return start


def spliced(text: bytes, start: int, end: int, new: bytes) -> bytes:
    """With `new` in place of `text[start:end]`."""
    view = memoryview(text)
    return b"".join((view[:start], new, view[end:]))


def _each_child(text: bytes, start: int) -> Iterator[Span]:
    if text[start] not in b"[{" or text[start + 1] in b"]}":
        return
    has_names, end = text.startswith(b"{", start), start
    while text[end] not in b"]}":
        value = _after(_SCALAR, text, end + 1) + 1 if has_names else end + 1
        end = end_of(text, value)
        yield value, end


def _after(pattern: re.Pattern[bytes], text: bytes, position: int) -> int:
    match = pattern.match(text, position)
    assert match is not None
    return match.end()
