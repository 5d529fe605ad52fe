cimport cython
from libc.stdint cimport uint8_t, uint16_t, uint32_t
from shards.native cimport i64

# Cython has no bit fields.
cdef extern from *:
    """
    typedef struct { uint32_t usage; uint8_t parts, key_size; uint16_t value_size; } Entry;
    typedef struct { Entry* entry; uint32_t position, due_second: 31, marked: 1; } Slot;
    """
    # One word follows for each part that it has, then the key's bytes, then those of a string.
    ctypedef struct Entry:
        uint32_t usage
        uint8_t parts, key_size
        uint16_t value_size

    ctypedef struct Slot:
        Entry* entry
        uint32_t position
        uint32_t due_second  # Of the entry's earlier deadline, so that a sweep can pass it by.
        bint marked

ctypedef struct Segment:
    Slot* slots  # NULL while it is empty
    i64 soonest
    uint32_t count, homes, length
    uint8_t depth  # So many leading bits are the same in all its positions.
    uint8_t has_marks  # Or has had, since it was last empty.

cpdef i64 position_of(bytes key) except -1

@cython.final
cdef class Account:
    cdef readonly i64 memory

cdef class Entries:
    cdef Segment* _directory
    cdef uint32_t _depth, _sweep_position
    cdef readonly i64 soonest, deadline_count, member_deadline_count, size, memory, mean_deadline
    cdef i64 _deadline_seconds, _deadline_milliseconds
    cdef Account _account

    cpdef stored(self, bytes key)
    cpdef bint has(self, bytes key) except -1
    cpdef i64 deadline(self, bytes key) except? -2
    cpdef i64 member_deadline(self, bytes key) except? -2
    cpdef bint is_past(self, bytes key, i64 now) except -1
    cpdef store(self, bytes key, value, i64 deadline, i64 member_deadline)
    cpdef store_deadlines(self, bytes key, i64 deadline, i64 member_deadline)
    cpdef discard(self, bytes key)
    cpdef prefetch(self, bytes key, int step)
    cpdef touch(self, bytes key, i64 unix_seconds)
    cpdef i64 last_used(self, bytes key) except -1
    cpdef set_note(self, bytes key, i64 note)
    cpdef i64 note(self, bytes key) except -1
    cpdef set_mark(self, bytes key, bint marked)
    cpdef bint is_marked(self, bytes key) except -1
    cpdef list marked_keys(self, i64 start, Py_ssize_t count)
    cpdef i64 measure(self, bytes key) except -1
    cpdef i64 stop_after(self, i64 start, i64 count) except -1
    cpdef list keys_in(self, i64 start=*, i64 stop=*, bint only_with_deadlines=*)
    cpdef list due(self, i64 now, Py_ssize_t most)
