"""Keeps a unit's news back until its record is in the journal."""

from collections.abc import Callable
from typing import Final, Generic, TypeVar

from keydbpy.engine.call import Call

T = TypeVar("T")


class Holding(Generic[T]):
    """One batch for each thread, which that thread alone touches. It lasts for one unit."""

    def __init__(self, release: Callable[[list[T]], None]) -> None:
        self._release: Final = release
        self._batches: Final[dict[Call, list[T]]] = {}

    def add(self, call: Call, item: T) -> None:
        batch = self._batches.get(call)
        if batch is None:
            self._batches[call] = [item]
            call.after_commit(lambda: self._release(self._batches.pop(call)))
        else:
            batch.append(item)

    def latest(self, call: Call) -> T | None:
        batch = self._batches.get(call)
        return batch[-1] if batch else None
