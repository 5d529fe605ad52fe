"""Keys that hold a list."""

import errno
from typing import Final

from keydbpy.datatypes.lists import List
from keydbpy.modules.api.keys import Key
from keydbpy.modules.binding import Int, String, api
from keydbpy.modules.context import made_in
from keydbpy.modules.faults import RefusedError
from keydbpy.modules.handles import Text

_HEAD: Final = 0


@api("ListPush")
def list_push(key: Key, end: Int, element: String) -> None:
    list_insert(key, 0 if end == _HEAD else -1, element)


@api("ListInsert")
def list_insert(key: Key, index: int, element: String) -> None:
    """The element is then at `index`."""
    found = key.typed(List, to_write=True)
    value = List() if found is None else found
    value.insert(_position(index, value.length() + 1), element)
    key.settle(value, found is None)


@api("ListPop")
def list_pop(key: Key, end: Int) -> Text:
    value = _existing(key, to_write=True)
    element = value.pop(end == _HEAD)
    key.settle(value, False)
    return made_in(key.context, Text(element))


@api("ListGet")
def list_get(key: Key, index: int) -> Text:
    value = _existing(key, to_write=False)
    return made_in(key.context, Text(value.at(_position(index, value.length()))))


@api("ListSet")
def list_set(key: Key, index: int, element: String) -> None:
    value = _existing(key, to_write=True)
    value.replace(_position(index, value.length()), element)


@api("ListDelete")
def list_delete(key: Key, index: int) -> None:
    value = _existing(key, to_write=True)
    length = value.length()
    position = _position(index, length)
    # Those between it and the nearer end are taken off, and put back.
    left = position < length // 2
    outer = value.pop_many(position + 1 if left else length - position, left)
    value.push(outer[::-1], 1, left)
    key.settle(value, False)


def _existing(key: Key, to_write: bool) -> List:
    value = key.typed(List, to_write)
    if value is None:
        raise RefusedError(errno.ENOTSUP)
    return value


def _position(index: int, length: int) -> int:
    if not -length <= index < length:
        raise RefusedError(errno.EDOM)
    return index % length
