"""Makes a document's next text from its present one."""

from bisect import bisect_left, bisect_right
from typing import TypeAlias

from keydbpy.datatypes.json.errors import TOO_LARGE
from keydbpy.datatypes.json.limits import MAX_TEXT
from keydbpy.datatypes.json.scanner import Span, children, spliced
from keydbpy.datatypes.json.values import members_of
from keydbpy.protocol.replies import CommandError

# What is to take the place of the text from a start to an end.
Splice: TypeAlias = tuple[int, int, bytes]


def edited(text: bytes, splices: list[Splice]) -> bytes:
    if len(splices) == 1:
        start, end, new = splices[0]
        return spliced(text, start, end, new)
    pieces, position = [], 0
    for start, end, new in outermost(splices):
        pieces += [text[position:start], new]
        position = end
    pieces.append(text[position:])
    check_size(sum(map(len, pieces)))
    return b"".join(pieces)


def outermost(splices: list[Splice]) -> list[Splice]:
    """In order, and without those inside text that another replaces."""
    kept, position = [], 0
    for splice in sorted(splices):
        if splice[0] >= position:
            kept.append(splice)
            position = splice[1]
    return kept


def check_size(size: int) -> None:
    """To be called before text is built that can be many times the size of its parts."""
    if size > MAX_TEXT:
        raise CommandError(TOO_LARGE)


def addition(span: Span, items: bytes) -> Splice:
    """Of elements or members at the end of a container."""
    start, end = span
    return end - 1, end - 1, items if end - start == len(b"[]") else b"," + items


def removals(text: bytes, spans: list[Span]) -> list[Splice]:
    """Of elements and members. Each run of neighbours takes one comma with it."""
    runs: list[Span] = []
    for start, end, _ in outermost([(_item_start(text, start), end, b"") for start, end in spans]):
        if runs and runs[-1][1] + 1 == start:
            start = runs.pop()[0]
        runs.append((start, end))
    return [
        (start, end + 1, b"")
        if text.startswith(b",", end)
        else (start - text.startswith(b",", start - 1), end, b"")
        for start, end in runs
    ]


def replacements(text: bytes, spans: list[Span], value: bytes) -> list[Splice]:
    """As if each were set in turn, from the outside in.

    So a place inside another is set again, if the new value has that place too.
    """
    check_size(len(spans) * len(value))
    starts = sorted([start for start, _ in spans])
    return [
        (start, end, edited(value, _set_again(text, (start, end), starts, value, 0)))
        for start, end, _ in outermost([(start, end, b"") for start, end in spans])
    ]


def _set_again(text: bytes, old: Span, starts: list[int], value: bytes, new: int) -> list[Splice]:
    """The splices of `value` for the places inside `old`, whose counterpart starts at `new`."""
    if bisect_right(starts, old[0]) == bisect_left(starts, old[1]) or value[new] != text[old[0]]:
        return []
    if value.startswith(b"[", new):
        pairs = list(zip(children(text, old[0]), children(value, new), strict=False))
    else:
        members = members_of(value, new)
        inner = members_of(text, old[0]).items()
        pairs = [(span, members[name]) for name, span in inner if name in members]
    splices = []
    for span, (start, end) in pairs:
        if bisect_left(starts, span[0]) == bisect_right(starts, span[0]):
            splices += _set_again(text, span, starts, value, start)
        else:
            splices.append((start, end, edited(value, _set_again(text, span, starts, value, 0))))
    return splices


def _item_start(text: bytes, start: int) -> int:
    """Of the value's name, if it has one. Any quote inside a name follows a backslash."""
    if not text.startswith(b":", start - 1):
        return start
    position = text.rfind(b'"', 0, start - 2)
    while text.startswith(b"\\", position - 1):
        position = text.rfind(b'"', 0, position)
    return position
