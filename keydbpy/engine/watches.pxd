cimport cython
from shards.native cimport i64

@cython.final
cdef class Watches:
    cdef dict __dict__
    cdef readonly i64 count
