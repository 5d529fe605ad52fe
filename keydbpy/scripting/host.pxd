cimport cython
from keydbpy.protocol.replies cimport Status
from keydbpy.scripting.run cimport Run
from shards.native cimport i64

cdef i64 _SMALL_BYTES
cdef tuple _STOP

@cython.final
cdef class Host:
    cdef dict __dict__
    cdef readonly object memory_used
    cdef public i64 memory_limit
    cdef public Run run
    cdef object _seeded
    cpdef end_run(self)
    cpdef bint has_room(self, i64 used, i64 size) except -1
    @cython.locals(run=Run)
    cpdef send(self, list args)
    cdef _answer(self, reply)

@cython.locals(size=i64)
cpdef i64 size_of(strings) except -1
cdef list _as_arguments(tuple values)
