"""Reads values, in every encoding that Redis, Valkey and KeyDB write."""

from typing import Final

from keydbpy.datatypes.value import Stored
from keydbpy.persistence.rdb.data_type import Origin
from keydbpy.persistence.rdb.format import CannotHoldError, RdbError
from keydbpy.persistence.rdb.registry import BY_KIND
from keydbpy.persistence.rdb.source import Source

_FOREIGN_TYPES: Final = {
    6: "a module's value, from a release candidate of Redis 4.0",
    28: "an array, from Redis 8.8 or later",
}


class Decoder:
    """Reads the values of one file or payload."""

    def __init__(self, source: Source, version: int, now: int, import_mode: str) -> None:
        self._source: Final = source
        self._origin: Final = Origin(version, now, import_mode)

    def value(self, kind: int) -> Stored | None:
        """With the aux fields that belong to it. None for a collection with nothing in it."""
        data_type = BY_KIND.get(kind)
        if data_type is None:
            if kind in _FOREIGN_TYPES:
                raise CannotHoldError(f"type {kind} ({_FOREIGN_TYPES[kind]})")
            raise RdbError(f"this server does not know the type {kind}")
        return data_type.load(self._source, kind, self._origin)
