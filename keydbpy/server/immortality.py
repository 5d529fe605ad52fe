"""Takes reference counting off the objects that all workers share."""

import ctypes
import gc
import sys
from itertools import count
from typing import Final

from keydbpy.config.settings.general import gil_enabled
from keydbpy.keyspace.keyspace import Keyspace, Stripe
from keydbpy.keyspace.table import Table

# Each flush leaves its tables behind, empty, at about 200 bytes each. Beyond this many, new tables
# are mortal, which makes a request some 5% slower.
_MOST_TABLES: Final = 50_000
_PACKAGES: Final = ("keydbpy.", "shards.")
_CONTAINERS: Final = frozenset([dict, list, tuple])


def make_shared_objects_immortal(keyspace: Keyspace) -> None:
    """Without the GIL, each use of another thread's object is two atomic operations.

    Workers would fight over the counts of the objects that every request uses. An immortal
    object has none. The function is CPython's own, so where it is missing only speed is lost.
    """
    make_immortal = getattr(ctypes.pythonapi, "_Py_SetImmortal", None)
    if make_immortal is None or gil_enabled():
        return
    make_immortal.argtypes, make_immortal.restype = [ctypes.py_object], None
    for each in long_lived_objects():
        make_immortal(each)
    numbers = count()

    def before_install(table: Table) -> None:
        if next(numbers) < _MOST_TABLES:
            make_immortal(table)

    keyspace.before_install = before_install


def long_lived_objects() -> list[object]:
    """The server's own parts, and its code."""
    tracked = gc.get_objects()
    found = {id(each): each for each in [*filter(callable, tracked), *sys.modules.values()]}
    # The collector does not list a compiled object that holds no others, such as a lock.
    opened: dict[int, object] = {}
    level = _own(tracked)
    level += [vars(module) for name, module in sys.modules.items() if name.startswith(_PACKAGES)]
    while fresh := {id(each): each for each in level if id(each) not in opened}:
        opened |= fresh
        held = gc.get_referents(*fresh.values())
        level = _own(held) + [each for each in held if type(each) in _CONTAINERS]
    for each in opened.values():
        if type(each) not in _CONTAINERS:
            found |= {id(part): part for part in [each, *_fixed_parts(each)]}
    return list(found.values()) + _tables_of_words(tracked)


def _tables_of_words(tracked: list[object]) -> list[object]:
    """Such as the commands by name, with their contents.

    To compare a key that is mortal and another thread's, a look-up would lock the whole table.
    """
    tables = [
        each
        for each in tracked
        if isinstance(each, (dict, frozenset)) and type(next(iter(each), None)) is bytes
    ]
    return [*tables, *(each for each in gc.get_referents(*tables) if type(each) in (bytes, tuple))]


def _own(objects: list[object]) -> list[object]:
    kinds = set(map(type, objects))
    own = {kind for kind in kinds if str(getattr(kind, "__module__", "")).startswith(_PACKAGES)}
    return [each for each in objects if type(each) in own]


def _fixed_parts(owner: object) -> list[object]:
    parts = [part for part in gc.get_referents(owner) if type(part) in (bytes, tuple)]
    return [*parts, owner.tables] if isinstance(owner, Stripe) else parts
