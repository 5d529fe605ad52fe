cimport cython
from shards.native cimport i64

@cython.final
cdef class NotYet:
    pass

@cython.final
cdef class Gates:
    cdef dict __dict__
    cdef readonly bint any_closed
    cdef readonly i64 version
