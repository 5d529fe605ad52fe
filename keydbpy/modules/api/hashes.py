"""Keys that hold a hash."""

import errno
from collections.abc import Iterator
from ctypes import c_int, c_uint64, string_at
from typing import Final

from keydbpy.datatypes.hashes import Hash
from keydbpy.datatypes.member_deadlines import clear_member_deadline, has_field_deadline
from keydbpy.modules.api.keys import Key
from keydbpy.modules.binding import Int, Out, Rest, api, content_of
from keydbpy.modules.context import made_in
from keydbpy.modules.faults import RefusedError
from keydbpy.modules.handles import Text

_IF_NEW: Final = 1 << 0
_IF_THERE: Final = 1 << 1
_C_FIELDS: Final = 1 << 2
_EXISTS: Final = 1 << 3
_COUNT_ALL: Final = 1 << 4
# In place of a value.
_DELETE: Final = 1


@api("HashSet")
def hash_set(key: Key, flags: Int, rest: Rest) -> int:
    if flags & ~(_IF_NEW | _IF_THERE | _C_FIELDS | _COUNT_ALL):
        raise RefusedError
    found = key.typed(Hash, to_write=True)
    value = Hash() if found is None else found
    pairs = [
        (field, None if word == _DELETE else content_of(word))
        for field, word in _pairs(flags, rest)
    ]
    count = 0
    for field, content in pairs:
        is_there = value.contains(field)
        if flags & (_IF_NEW if is_there else _IF_THERE):
            continue
        if content is None:
            count += value.remove(field)
        else:
            value.put(field, content)
            if has_field_deadline(value, field):
                clear_member_deadline(value, field)
            count += is_there or flags & _COUNT_ALL != 0
    key.settle(value, found is None)
    if not count:
        raise RefusedError(errno.ENOENT)
    return count


@api("HashGet")
def hash_get(key: Key, flags: Int, rest: Rest) -> None:
    value = key.typed(Hash)
    for field, address in _pairs(flags, rest):
        content = None if value is None else value.get(field)
        if flags & _EXISTS:
            Out(c_int, address).put(content is not None)
        else:
            text = 0 if content is None else made_in(key.context, Text(content)).number
            Out(c_uint64, address).put(text)


def _pairs(flags: int, rest: Rest) -> Iterator[tuple[bytes, int]]:
    """Each field and the word after it, up to a NULL."""
    while field := rest.word():
        yield string_at(field) if flags & _C_FIELDS else content_of(field), rest.word()
