"""Values as compact text: parsing them, taking them apart and comparing them."""

from typing import Final

from keydbpy.datatypes.json.compactor import compact
from keydbpy.datatypes.json.numbers import NUMBER_STARTS, number_of
from keydbpy.datatypes.json.scanner import children

_TYPE_NAMES: Final = {
    b"{": b"object", b"[": b"array", b'"': b"string",
    b"t": b"boolean", b"f": b"boolean", b"n": b"null",
}  # fmt: skip


def parse(text: bytes, max_depth: int) -> tuple[bytes, int]:
    """The compact text and its depth. A name that is repeated keeps its last value."""
    value, depth, repeats = compact(text, max_depth)
    if repeats:
        value, depth, _ = compact(_without_repeats(value), max_depth)
    return value, depth


def type_of(value: bytes) -> bytes:
    name = _TYPE_NAMES.get(value[:1])
    return name or (b"integer" if isinstance(number_of(value), int) else b"number")


def elements_of(array: bytes) -> list[bytes]:
    return [array[start:end] for start, end in children(array, 0)]


def members_of(value: bytes) -> dict[bytes, bytes]:
    """Of an object, by quoted name."""
    members, position = {}, 1
    for start, end in children(value, 0):
        members[value[position : start - 1]] = value[start:end]
        position = end + 1
    return members


def array_of(elements: list[bytes]) -> bytes:
    return b"[%b]" % b",".join(elements)


def object_of(members: dict[bytes, bytes]) -> bytes:
    return b"{%b}" % b",".join([name + b":" + value for name, value in members.items()])


def equality_key(value: bytes) -> object:
    """Equal for equal values: the order of members and the spelling of numbers do not count."""
    if value.startswith(b"{"):
        return {name: equality_key(each) for name, each in members_of(value).items()}
    if value.startswith(b"["):
        return [equality_key(each) for each in elements_of(value)]
    return number_of(value) if value[0] in NUMBER_STARTS else value


def merged(target: bytes, patch: bytes) -> bytes:
    """As RFC 7396 has it."""
    if not patch.startswith(b"{"):
        return patch
    members = members_of(target) if target.startswith(b"{") else {}
    for name, value in members_of(patch).items():
        if value == b"null":
            members.pop(name, None)
        else:
            members[name] = merged(members.get(name, b"null"), value)
    return object_of(members)


def _without_repeats(value: bytes) -> bytes:
    if value.startswith(b"{"):
        return object_of({name: _without_repeats(each) for name, each in members_of(value).items()})
    if value.startswith(b"["):
        return array_of([_without_repeats(each) for each in elements_of(value)])
    return value
