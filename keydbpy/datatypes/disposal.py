"""Frees large collections on another thread, a little at a time."""

import threading
import time
from typing import Any, Final

from keydbpy.datatypes.lists import List
from keydbpy.datatypes.roster import Roster
from keydbpy.datatypes.value import Stored

# Freeing more elements than this at once would be felt by other clients.
FREE_INLINE: Final = 10_000
_STEP: Final = 256


def large_parts(value: Stored) -> list[Any]:
    """The lists, deques and dicts of a collection, if they are worth freeing elsewhere."""
    if isinstance(value, List) and value.length() > FREE_INLINE:
        return [value.items]
    if isinstance(value, Roster) and value.length() > FREE_INLINE:
        return value.parts()
    return []


def free_in_background(parts: list[Any]) -> None:
    """Nothing may use them again."""
    threading.Thread(target=_empty, args=(parts,), name="free", daemon=True).start()


def _empty(parts: list[Any]) -> None:
    # Just dropping a part would not do: it would be freed in one step, with the GIL held or,
    # where there is none, by the worker that made it.
    for part in parts:
        pop = part.popitem if isinstance(part, dict) else part.pop
        while part:
            for _ in range(min(len(part), _STEP)):
                pop()
            time.sleep(0)
