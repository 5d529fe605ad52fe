cimport cython
from shards.native cimport i64, item

cdef dict _NO_DEADLINES

@cython.final
cdef class Deadlines:
    cdef readonly list buckets, soonest_in
    cdef public i64 soonest, count, sweep_cursor
    @cython.locals(entries=dict)
    cpdef i64 get(self, int bucket, bytes key) except? -2
    @cython.locals(entries=dict)
    cpdef bint clear(self, int bucket, bytes key) except -1
