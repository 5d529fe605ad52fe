"""Where a module says that its command's keys are."""

import ctypes
from ctypes import c_char_p, c_int, c_uint64
from functools import partial
from typing import Final

from keydbpy.engine.keyspec import CountedKeys, FoundKeys, Keys, KeySpec
from keydbpy.modules import turns
from keydbpy.modules.context import Context
from keydbpy.modules.roster import Module
from keydbpy.modules.running import call_with_request
from keydbpy.protocol.numbers import try_integer

# For a command that does not say what it does to its keys.
FULL_ACCESS: Final = "RW access update"
# By their bits in the API.
_ACCESS: Final = ("RO", "RW", "OW", "RM", "access", "update", "insert", "delete", "not_key")
_BY_INDEX, _BY_KEYWORD = 2, 3
_OMITTED, _RANGE, _COUNTED = 0, 2, 3


class _Keyword(ctypes.Structure):
    _fields_ = [("word", c_char_p), ("start", c_int)]


class _Start(ctypes.Union):
    _fields_ = [("index", c_int), ("keyword", _Keyword)]


class _Spec(ctypes.Structure):
    _fields_ = [
        ("notes", c_char_p),
        ("flags", c_uint64),
        ("starts_by", c_int),
        ("start", _Start),
        ("goes_by", c_int),
        # A range's last key, step and divisor; or a count's place, first key and step.
        ("numbers", c_int * 3),
    ]


class KeySearch(Context):
    """The context of a command that is only asked for its keys."""

    def __init__(self, module: Module, request: list[bytes]) -> None:
        super().__init__(module)
        self.request = request
        self.positions: Final[list[int]] = []


def asking(module: Module, function: int) -> KeySpec:
    def positions(args: list[bytes]) -> list[int]:
        with turns.turn(), KeySearch(module, args) as search:
            call_with_request(function, search)
        return [position for position in search.positions if 0 < position < len(args)]

    return FoundKeys(FULL_ACCESS, positions)


def specs_at(address: int, size: int) -> list[KeySpec]:
    """Reads the array of a `CommandInfo`, whose last element is zeros."""
    specs = []
    while (spec := _Spec.from_address(address)).starts_by:
        specs.append(_key_spec(spec))
        address += size
    return specs


def _key_spec(spec: _Spec) -> KeySpec:
    access = " ".join([word for bit, word in enumerate(_ACCESS) if spec.flags >> bit & 1])
    goes_by = _RANGE if spec.goes_by == _OMITTED else spec.goes_by
    numbers = (0, 1, 0) if spec.goes_by == _OMITTED else tuple(spec.numbers)
    if spec.starts_by not in (_BY_INDEX, _BY_KEYWORD) or goes_by not in (_RANGE, _COUNTED):
        return FoundKeys(access, lambda args: [])
    extent = partial(_range if goes_by == _RANGE else _counted, *numbers)
    if spec.starts_by == _BY_KEYWORD:
        word, origin = spec.start.keyword.word.lower(), spec.start.keyword.start
        return FoundKeys(access, lambda args: extent(_after(word, origin, args), args))
    index: int = spec.start.index
    if goes_by == _RANGE and numbers[2] <= 1:
        last = numbers[0] if numbers[0] < 0 else index + numbers[0]
        return Keys(access, index, last, max(numbers[1], 1))
    if goes_by == _COUNTED and numbers[1:] == (numbers[0] + 1, 1):
        return CountedKeys(access, index + numbers[0])
    return FoundKeys(access, partial(extent, index))


def _after(word: bytes, origin: int, args: list[bytes]) -> int:
    """The position after a keyword, which is looked for backwards from a negative origin."""
    places = range(origin, len(args)) if origin > 0 else range(len(args) + origin, 0, -1)
    return next((at + 1 for at in places if at < len(args) and args[at].lower() == word), len(args))


def _range(last: int, step: int, divisor: int, first: int, args: list[bytes]) -> list[int]:
    end = first + last if last >= 0 else first + (len(args) - first) // max(divisor, 1) + last
    return list(range(first, min(end + 1, len(args)), max(step, 1)))


def _counted(place: int, offset: int, step: int, start: int, args: list[bytes]) -> list[int]:
    count = try_integer(args[start + place]) if 0 <= start + place < len(args) else None
    return list(range(start + offset, len(args), max(step, 1))[: max(count or 0, 0)])
