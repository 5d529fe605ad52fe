cimport cython
from keydbpy.protocol.replies cimport Status
from keydbpy.scripting.run cimport Run
from shards.native cimport i64

cdef i64 _SMALL_BYTES

@cython.final
cdef class Host:
    cdef dict __dict__
    cdef readonly object memory_used
    cdef public i64 memory_limit
    cdef public Run run
    cpdef bint has_room(self, i64 used, i64 size) except -1
    cdef _answer(self, reply, int version)

@cython.locals(size=i64)
cpdef i64 size_of(list strings) except -1
cdef list _as_arguments(tuple values)
