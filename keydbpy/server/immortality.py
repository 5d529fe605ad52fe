"""Takes reference counting off the objects that all workers share."""

import ctypes
import gc
from itertools import count
from types import ModuleType
from typing import Final

from keydbpy.config.settings.general import gil_enabled
from keydbpy.keyspace.keyspace import Keyspace, Stripe
from keydbpy.keyspace.table import Table

# Each flush leaves its tables behind, empty, at about 200 bytes each. Beyond this many, new tables
# are mortal, which makes a request some 5% slower.
_MOST_TABLES: Final = 50_000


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
    found: dict[int, object] = {}
    for parent in gc.get_objects():
        for candidate in (parent, *gc.get_referents(parent)):
            kind = type(candidate)
            module = str(getattr(kind, "__module__", ""))
            if module.startswith(("keydbpy.", "shards.")):
                found[id(candidate)] = candidate
                found |= {id(part): part for part in _fixed_parts(candidate)}
            elif callable(candidate) or kind is ModuleType:
                found[id(candidate)] = candidate
    return list(found.values())


def _fixed_parts(owner: object) -> list[object]:
    parts = [part for part in gc.get_referents(owner) if type(part) in (bytes, tuple)]
    return [*parts, owner.tables] if isinstance(owner, Stripe) else parts
