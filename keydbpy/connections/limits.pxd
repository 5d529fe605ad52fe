cimport cython
from shards.native cimport i64

@cython.final
cdef class Limits:
    cdef dict __dict__
    cdef readonly i64 max_bulk, max_input, max_reply, max_subscriber_reply
    cdef readonly i64 large_request, large_reply
