"""Keys that hold a string."""

from typing import Final

from keydbpy.engine.in_place import editable
from keydbpy.modules.api.keys import WRITE, Key
from keydbpy.modules.binding import Int, String, Word, WordOut, api, lend
from keydbpy.modules.faults import RefusedError

_MAX_LENGTH: Final = 512 * 2**20


@api("StringSet")
def string_set(key: Key, data: String) -> None:
    key.require_writing()
    key.call().put(key.name, data)


@api("StringDMA")
def string_dma(key: Key, length: WordOut, mode: Int) -> int:
    data = _found(key)
    if data is not None and mode & WRITE and key.writes:
        data = editable(key.call(), key.name, data)
    else:
        # A copy, unless it is immutable: a later command may move a `bytearray`.
        data = bytes(data or b"")
    key.lent.append(data)
    return lend(data, length)


@api("StringTruncate")
def string_truncate(key: Key, length: Word) -> None:
    key.require_writing()
    found = _found(key)
    if length > _MAX_LENGTH:
        raise RefusedError
    if found is not None or length:
        resized = bytearray(found or b"")[:length].ljust(length, b"\0")
        key.call().put(key.name, resized, keep_deadline=True)


def _found(key: Key) -> bytes | bytearray | None:
    value = key.value()
    if value is None or isinstance(value, (bytes, bytearray)):
        return value
    raise RefusedError
