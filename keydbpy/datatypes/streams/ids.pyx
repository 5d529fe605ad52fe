# cython: cdivision=True
"""The compiled twin of `ids.py`, which documents each operation."""

from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from cpython.long cimport PyLong_CheckExact
from libc.stdint cimport uint8_t

from keydbpy.datatypes.listpack cimport MAX_DIGITS, digits_before, little_endian, put_little_endian

cdef extern from "Python.h":
    """
    #if PY_VERSION_HEX < 0x030D0000
    #define as_bytes(number, bytes) _PyLong_AsByteArray((PyLongObject*)number, bytes, 16, 1, 0)
    #else
    #define as_bytes(number, bytes) _PyLong_AsByteArray((PyLongObject*)number, bytes, 16, 1, 0, 1)
    #endif
    """
    # The public functions for these need Python 3.13.
    int as_bytes(object, uint8_t*) except -1
    object _PyLong_FromByteArray(const uint8_t*, size_t, bint little_endian, bint is_signed)

cdef enum:
    PLAIN_DIGITS = 19

MAX_PART = (<object>1 << 64) - 1
MAX_ID = (<object>1 << 128) - 1


cdef Id parts_of(entry_id) except *:
    cdef uint8_t[16] digits
    if not PyLong_CheckExact(entry_id):
        raise TypeError("an id is an integer")
    as_bytes(entry_id, digits)
    return Id(little_endian(&digits[8], 8), little_endian(digits, 8))


cpdef make_id(uint64_t ms, uint64_t sequence):
    cdef uint8_t[16] digits
    put_little_endian(digits, sequence, 8)
    put_little_endian(&digits[8], ms, 8)
    return _PyLong_FromByteArray(digits, 16, True, False)


def split_id(entry_id):
    cdef Id parts = parts_of(entry_id)
    return parts.ms, parts.sequence


cpdef bytes format_id(entry_id):
    cdef Id parts = parts_of(entry_id)
    cdef char[2 * MAX_DIGITS + 1] room
    cdef char* end = <char*>room + sizeof(room)
    cdef char* start = digits_before(end, parts.sequence) - 1
    start[0] = c'-'
    start = digits_before(start, parts.ms)
    return PyBytes_FromStringAndSize(start, end - start)


cpdef plain_id(bytes text):
    cdef const char* end = PyBytes_AS_STRING(text) + len(text)
    cdef uint64_t ms = 0, sequence = 0
    cdef const char* dash = after_number(PyBytes_AS_STRING(text), &ms)
    if dash == NULL or dash[0] != c'-' or after_number(dash + 1, &sequence) != end:
        return None
    return make_id(ms, sequence)


cdef inline const char* after_number(const char* start, uint64_t* number) noexcept:
    """NULL if there is no digit. The zero that ends every `bytes` stops it."""
    cdef const char* at = start
    while c'0' <= at[0] <= c'9' and at - start < PLAIN_DIGITS:
        number[0] = number[0] * 10 + (at[0] - c'0')
        at += 1
    return NULL if at == start else at
