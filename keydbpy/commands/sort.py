"""SORT: orders a list, a set or a sorted set, by itself or by other keys.

BY and GET reach keys that the command does not declare, so with a `*` it takes every lock.
"""

from typing import Final

from keydbpy.acl.needs import SORT_OPERANDS
from keydbpy.commands.containers import store_result
from keydbpy.config.settings.cluster import CLUSTER_ENABLED
from keydbpy.datatypes.hashes import Hash
from keydbpy.datatypes.lists import List
from keydbpy.datatypes.sets import Set
from keydbpy.datatypes.sorted_sets import SortedSet
from keydbpy.datatypes.value import Stored
from keydbpy.engine import events
from keydbpy.engine.call import Call
from keydbpy.engine.command import command
from keydbpy.engine.keyspec import OVERWRITE, READ, FoundKeys, Keys
from keydbpy.protocol.numbers import integer, try_double
from keydbpy.protocol.replies import SYNTAX_ERROR, WRONG_TYPE, CommandError, Reply
from shards.locks import EVERYTHING
from shards.routing import key_slot

_SYNTAX: Final = "key [BY pattern] [LIMIT offset count] [GET pattern ...] [ASC|DESC] [ALPHA]"


class Pattern:
    """`#` for the element itself, or a key with `*` for the element and perhaps `->field`."""

    def __init__(self, text: bytes) -> None:
        prefix, star, rest = text.partition(b"*")
        suffix, _, field = rest.partition(b"->")
        self.varies: Final = bool(star)
        self._is_element: Final = text == b"#"
        self._prefix: Final = prefix
        self._suffix: Final = suffix if field else rest
        self._field: Final = field

    def keeps_to(self, slot: int) -> bool:
        """Its keys do if a whole `{tag}` comes before the element."""
        tag, brace, _ = self._prefix.partition(b"{")[2].partition(b"}")
        return not self.varies or (bool(tag and brace) and key_slot(self._prefix) == slot)

    def look_up(self, call: Call, element: bytes) -> bytes | None:
        if not self.varies:
            return element if self._is_element else None
        value = call.get(self._prefix + element + self._suffix)
        if self._field:
            return value.get(self._field) if isinstance(value, Hash) else None
        return bytes(value) if isinstance(value, (bytes, bytearray)) else None


class Options:
    def __init__(self, args: list[bytes], may_store: bool) -> None:
        self.sorts = True
        self.descending = False
        self.alphabetic = False
        self.offset = 0
        self.count = -1
        self.by: Pattern | None = None
        self.gets: Final[list[Pattern]] = []
        self.destination: bytes | None = None
        position = 2
        while position < len(args):
            word = args[position].upper()
            after = position + 1 + SORT_OPERANDS.get(word, 0)
            if after > len(args) or (word == b"STORE" and not may_store):
                raise CommandError(SYNTAX_ERROR)
            self._take(word, args[position + 1 : after])
            position = after

    def window(self, length: int) -> tuple[int, int]:
        start = min(max(self.offset, 0), length)
        return start, length if self.count < 0 else min(start + self.count, length)

    def _take(self, word: bytes, operands: list[bytes]) -> None:
        if word == b"ASC" or word == b"DESC":
            self.descending = word == b"DESC"
        elif word == b"ALPHA":
            self.alphabetic = True
        elif word == b"LIMIT":
            self.offset, self.count = integer(operands[0]), integer(operands[1])
        elif word == b"STORE":
            self.destination = operands[0]
        elif word == b"BY":
            self.by = Pattern(operands[0])
            self.sorts &= self.by.varies
        elif word == b"GET":
            self.gets.append(Pattern(operands[0]))
        else:
            raise CommandError(SYNTAX_ERROR)


def _no_known_keys(args: list[bytes]) -> list[int]:
    """Those of BY and GET depend on the data."""
    return []


def _destination(args: list[bytes]) -> list[int]:
    found = []
    position = 2
    while position + 1 < len(args):
        word = args[position].upper()
        if word == b"STORE":
            found = [position + 1]
        position += 1 + SORT_OPERANDS.get(word, 0)
    return found


def _locks_of_patterns(call: Call, args: list[bytes]) -> int:
    """With a `*` in it, a pattern can reach any key."""
    return EVERYTHING if any(b"*" in arg for arg in args[2:]) else 0


@command(
    "sort",
    f"{_SYNTAX} [STORE destination]",
    -2,
    "write denyoom @set @sortedset @list @dangerous",
    Keys(READ),
    FoundKeys(READ, _no_known_keys),
    FoundKeys(OVERWRITE, _destination),
    about="Sort a list, a set or a sorted set, and get or store the result.",
    locks_of_call=_locks_of_patterns,
)
def sort(call: Call, args: list[bytes]) -> Reply:
    options = Options(args, may_store=True)
    rows = _rows(call, args[1], options)
    key = options.destination
    if key is None:
        return rows
    elements = [row or b"" for row in rows]
    store_result(call, key, List(elements), events.LIST, b"sortstore")
    if call.changes:
        # The order of ties follows a set's own, which a replay need not share.
        call.record([b"DEL", key])
    if elements:
        call.record([b"RPUSH", key] + elements)
    return len(elements)


@command(
    "sort_ro",
    _SYNTAX,
    -2,
    "readonly @set @sortedset @list @dangerous",
    Keys(READ),
    FoundKeys(READ, _no_known_keys),
    about="Sort a list, a set or a sorted set, and get the result.",
    locks_of_call=_locks_of_patterns,
)
def sort_ro(call: Call, args: list[bytes]) -> Reply:
    return _rows(call, args[1], Options(args, may_store=False))


def _check_patterns(key: bytes, options: Options) -> None:
    """In a cluster they may reach only keys of the sorted key's own slot."""
    for word, patterns in (("BY", [options.by]), ("GET", options.gets)):
        if not all(it is None or it.keeps_to(key_slot(key)) for it in patterns):
            raise CommandError(
                f"ERR {word} option of SORT denied in Cluster mode when keys formed by the "
                "pattern may be in different slots."
            )


def _rows(call: Call, key: bytes, options: Options) -> list[bytes | None]:
    if call.config[CLUSTER_ENABLED]:
        _check_patterns(key, options)
    value = call.get(key)
    if value is None:
        return []
    if isinstance(value, Set) and not options.sorts:
        _settle_order(call, options)
    if options.sorts:
        elements = _sorted(call, _elements(value), options)
        start, stop = options.window(len(elements))
        elements = elements[start:stop]
    else:
        elements = _unsorted(value, options)
    if not options.gets:
        return list(elements)
    return [pattern.look_up(call, element) for element in elements for pattern in options.gets]


def _settle_order(call: Call, options: Options) -> None:
    """A set has no order of its own, so one that is stored or given to a script is sorted."""
    if options.destination is not None or call.client.kind == "script":
        options.sorts = options.alphabetic = True
        options.by = None


def _elements(value: Stored) -> list[bytes]:
    if isinstance(value, List):
        return value.elements()
    if isinstance(value, (Set, SortedSet)):
        return value.members()
    raise CommandError(WRONG_TYPE)


def _unsorted(value: Stored, options: Options) -> list[bytes]:
    """A page of a list or a sorted set costs no more than its own length."""
    if not isinstance(value, (List, SortedSet)):
        members = _elements(value)
        start, stop = options.window(len(members))
        return members[start:stop]
    length = value.length()
    start, stop = options.window(length)
    if start == stop:
        return []
    if options.descending:
        start, stop = length - stop, length - start
    page = (
        value.between(start, stop)
        if isinstance(value, List)
        else value.between(start, stop, False, False)
    )
    return page[::-1] if options.descending else page


def _sorted(call: Call, elements: list[bytes], options: Options) -> list[bytes]:
    by = options.by
    if by is None and options.alphabetic:
        return sorted(elements, reverse=options.descending)
    weights = [element if by is None else by.look_up(call, element) for element in elements]
    if options.alphabetic:
        texts = [(weight is not None, weight or b"") for weight in weights]
        order = sorted(range(len(texts)), key=texts.__getitem__, reverse=options.descending)
        return [elements[index] for index in order]
    pairs = zip([_number(weight) for weight in weights], elements, strict=True)
    return [element for _, element in sorted(pairs, reverse=options.descending)]


def _number(weight: bytes | None) -> float:
    text = b"" if weight is None else weight.partition(b"\0")[0]
    number = try_double(text.lstrip()) if text else 0.0
    if number is None:
        raise CommandError("ERR One or more scores can't be converted into double")
    return number
