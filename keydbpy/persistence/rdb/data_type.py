"""The declaration of a data type."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from keydbpy.datatypes.value import Stored
from keydbpy.persistence.rdb.format import Audience
from keydbpy.persistence.rdb.source import Source


@dataclass(frozen=True, slots=True)
class Origin:
    """Of a file or a payload. `now` and `import_mode` are for KeyDB's jobs."""

    version: int
    now: int
    import_mode: str


@dataclass(frozen=True, slots=True)
class DataType:
    """A kind is RDB's number for one encoding of a type."""

    # The class, which gives a value's name, size and copy, and frees it.
    stored_as: type
    # Given (out, value, kind), appends the value and the aux fields that belong to it. It runs
    # on a copy, with no lock held, and yields after each piece so that `out` can be drained.
    save: Callable[[bytearray, Any, int], Iterator[None]]
    # The kind to save it as, or a function of (value, audience) that chooses one.
    saves_kind: int | Callable[[Any, Audience], int]
    # Given (source, kind, origin), reads a value and its aux fields, or raises `RdbError`.
    # Returns None for a collection with nothing in it.
    load: Callable[[Source, int, Origin], Stored | None]
    loads_kinds: tuple[int, ...]

    def kind_for(self, value: Stored, audience: Audience) -> int:
        kind = self.saves_kind
        return kind if isinstance(kind, int) else kind(value, audience)
