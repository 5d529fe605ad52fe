cimport cython
from shards.native cimport i64

@cython.final
cdef class Blocking:
    cdef dict __dict__
    cdef readonly i64 count, spread
    cdef dict _awaited
    cpdef bint is_awaited(self, bytes key) except -1
