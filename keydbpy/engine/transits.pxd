cimport cython
from shards.native cimport i64

@cython.final
cdef class Transits:
    cdef dict __dict__
    cdef readonly i64 count
