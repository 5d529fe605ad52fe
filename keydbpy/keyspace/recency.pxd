cimport cython
from shards.native cimport Counters, i64

cdef i64 _CELLS

@cython.final
cdef class Recency:
    cdef Counters _stamps
    cpdef expect(self, bytes key)
    cpdef touch(self, bytes key, i64 unix_seconds)
