cimport cython
from shards.native cimport i64

@cython.final
cdef class ServerStatus:
    cdef dict __dict__
    cdef readonly bint is_held, is_replica
    cdef public i64 script_time
