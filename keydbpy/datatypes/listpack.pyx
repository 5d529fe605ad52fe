# cython: cdivision=True
"""The compiled twin of `listpack.py`, which documents each operation."""

from libc.stdint cimport UINT32_MAX

_DAMAGED = "a listpack is damaged"


def pack(list elements not None):
    cdef size_t size = HEADER_SIZE + 1
    cdef bytes element
    for element in elements:
        size += stored_size(item_of(element))
    if size > UINT32_MAX:
        raise OverflowError
    data = PyBytes_FromStringAndSize(NULL, size)
    cdef uint8_t* at = <uint8_t*>PyBytes_AS_STRING(data)
    put_little_endian(at, size, 4)
    put_little_endian(at + 4, min(len(elements), UNCOUNTED), 2)
    at += HEADER_SIZE
    for element in elements:
        at = put_item(at, item_of(element))
    at[0] = END_MARK
    return data


def unpack(bytes data not None):
    cdef const uint8_t* start = <uint8_t*>PyBytes_AS_STRING(data)
    cdef const uint8_t* end = start + len(data) - 1
    cdef const uint8_t* at = start + HEADER_SIZE
    cdef size_t front
    cdef list elements = []
    if at > end or little_endian(start, 4) != len(data) or end[0] != END_MARK:
        raise ValueError(_DAMAGED)
    while at < end:
        if at[0] > 0xF4 or (at[0] == 0xF0 and end - at < 5):
            raise ValueError(_DAMAGED)
        front = front_at(at)
        if front >= <size_t>(end - at):
            raise ValueError(_DAMAGED)
        elements.append(element_of(item_at(at)))
        at += front
        # At exactly one of the steps Redis writes a leading zero, and Valkey 9 does not.
        at += back_size(front - 1 if front > 128 and at[0] != 0 else front)
    if at != end or little_endian(start + 4, 2) not in (len(elements), UNCOUNTED):
        raise ValueError(_DAMAGED)
    return elements
