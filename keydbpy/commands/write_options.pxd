cimport cython
from keydbpy.commands.deadlines cimport parse_deadline
from keydbpy.engine.call cimport Call
from shards.native cimport i64

cdef object NO_DEADLINE
cdef dict _TIMES

@cython.final
cdef class WriteOptions:
    cdef readonly bytes condition, operand, field_condition, lifetime, time
    cdef readonly bint get
    cpdef deadline(self, Call call, str name, i64 least)

cdef bytes _chosen(bytes earlier, bytes word)
