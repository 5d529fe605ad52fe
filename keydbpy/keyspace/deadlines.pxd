cimport cython
from shards.native cimport i64, item

cdef dict _NO_DEADLINES
cdef i64 NO_DEADLINE

@cython.final
cdef class Deadlines:
    cdef readonly list buckets, soonest_in
    cdef public i64 soonest, count, sweep_cursor
    @cython.locals(entries=dict)
    cpdef i64 get(self, int bucket, bytes key) except? -2
    cpdef bint is_past(self, int bucket, bytes key, i64 now) except -1
    @cython.locals(entries=dict, before=Py_ssize_t)
    cpdef set(self, int bucket, bytes key, when)
    @cython.locals(entries=dict)
    cpdef bint clear(self, int bucket, bytes key) except -1
