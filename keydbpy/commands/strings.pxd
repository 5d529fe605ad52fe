cimport cython
from keydbpy.engine.call cimport Call

cdef object OK, STRING, GENERIC, NO_DEADLINE
cdef dict _TIMES

@cython.final
cdef class _Options:
    cdef readonly bytes condition, lifetime, time
    cdef readonly bint get

cdef _store(Call call, bytes key, bytes value)
