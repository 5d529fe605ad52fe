cimport cython
from shards.native cimport i64

cdef class Switch:
    cdef public bint active

@cython.final
cdef class Hooks:
    cdef dict __dict__
    cdef readonly Switch before_request, before_command, after_command
    cdef readonly Switch key_used, key_changed, key_event
    cdef public i64 slow_microseconds
