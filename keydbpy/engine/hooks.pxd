cimport cython
from keydbpy.engine.call cimport KeyHooks
from keydbpy.engine.hook cimport Switch
from shards.native cimport i64

@cython.final
cdef class Hooks(KeyHooks):
    cdef readonly Switch before_request, before_command, after_command
    cdef public i64 slow_microseconds
