"""Values in compact text: parsing them, taking them apart, comparing and merging them.

What recurses goes by spans. A copy at each level would take a value's size times its depth.
"""

from typing import Final

from keydbpy.datatypes.json.compactor import compact
from keydbpy.datatypes.json.numbers import NUMBER_STARTS, number_of
from keydbpy.datatypes.json.scanner import Span, children

_TYPE_NAMES: Final = {
    b"{": b"object", b"[": b"array", b'"': b"string",
    b"t": b"boolean", b"f": b"boolean", b"n": b"null",
}  # fmt: skip


def parse(text: bytes, max_depth: int) -> tuple[bytes, int]:
    """The compact text and its depth. A name that is repeated keeps its last value."""
    value, depth, repeats = compact(text, max_depth)
    if repeats:
        value, depth, _ = compact(_without_repeats(value, (0, len(value))), max_depth)
    return value, depth


def type_of(text: bytes, span: Span) -> bytes:
    start, end = span
    name = _TYPE_NAMES.get(text[start : start + 1])
    return name or (b"integer" if isinstance(number_of(text[start:end]), int) else b"number")


def members_of(text: bytes, start: int) -> dict[bytes, Span]:
    """By quoted name. What is no object has none."""
    members, position = {}, start + 1
    if text.startswith(b"{", start):
        for span in children(text, start):
            members[text[position : span[0] - 1]] = span
            position = span[1] + 1
    return members


def array_of(elements: list[bytes]) -> bytes:
    return b"[%b]" % b",".join(elements)


def object_of(members: dict[bytes, bytes]) -> bytes:
    return b"{%b}" % b",".join([name + b":" + value for name, value in members.items()])


def equality_key(text: bytes, span: Span, by_type: bool) -> object:
    """Equal for equal values: the order of members and the spelling of numbers do not count.

    With `by_type`, an integer equals no double.
    """
    start, end = span
    if text.startswith(b"{", start):
        members = members_of(text, start).items()
        return {name: equality_key(text, each, by_type) for name, each in members}
    if text.startswith(b"[", start):
        return [equality_key(text, each, by_type) for each in children(text, start)]
    if text[start] not in NUMBER_STARTS:
        return text[start:end]
    number = number_of(text[start:end])
    return (number, type(number)) if by_type else number


def merged(text: bytes, target: Span | None, patch: bytes, part: Span) -> bytes:
    """As RFC 7396 has it: a value of the text, if there is one, after a part of the patch."""
    if not patch.startswith(b"{", part[0]):
        return patch[part[0] : part[1]]
    old = {} if target is None else members_of(text, target[0])
    changes = members_of(patch, part[0])
    members = {}
    for name, (start, end) in (old | changes).items():
        if name not in changes:
            members[name] = text[start:end]
        elif not patch.startswith(b"null", start):
            members[name] = merged(text, old.get(name), patch, (start, end))
    return object_of(members)


def _without_repeats(text: bytes, span: Span) -> bytes:
    start, end = span
    if text.startswith(b"{", start):
        members = members_of(text, start).items()
        return object_of({name: _without_repeats(text, each) for name, each in members})
    if text.startswith(b"[", start):
        return array_of([_without_repeats(text, each) for each in children(text, start)])
    return text[start:end]
