cimport cython
from libc.stdint cimport uint8_t, uint32_t

from keydbpy.datatypes.streams.ids cimport Id

# An entry, read in place.
ctypedef struct Cursor:
    uint8_t* flags
    const uint8_t* fields
    uint8_t* end
    Py_ssize_t field_count
    Id id

@cython.final
cdef class Node:
    # The listpack from the name count on, without its end mark.
    cdef uint8_t* _bytes
    cdef Id _base, _top
    cdef public Py_ssize_t generation
    cdef readonly uint32_t length
    cdef uint32_t _size, _deleted, _items, _name_count
    # Where the first live entry is.
    cdef uint32_t _head
    cpdef base(self)
    cpdef first_id(self)
    cpdef top_id(self)
    cpdef Node copy(self)
    cpdef bint has_room(self, list fields, Py_ssize_t max_entries, size_t max_bytes) except -1
    cpdef append(self, entry_id, list fields)
    cpdef read(self, list found, low, high, Py_ssize_t count, bint reverse)
    cpdef delete(self, low, Py_ssize_t count)
    cdef Cursor _entry_at(self, uint8_t* at) noexcept
    cdef bint _next_live(self, Cursor* cursor) noexcept
    cdef tuple _entry(self, Cursor* cursor)
    cdef bint _has_names(self, list fields) except -1
    cdef uint8_t* _grow(self, size_t more) except NULL
    cdef bint _load(self, bytes data) except -1

cpdef Node new_node(entry_id, list fields)
