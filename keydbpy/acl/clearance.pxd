cimport cython
from keydbpy.engine.command cimport Command
from shards.native cimport item

@cython.final
cdef class Clearance:
    cdef bytes _allowed
    cdef list _patterns
    cpdef bint covers(self, Command command, list args) except -1

@cython.locals(index=Py_ssize_t)
cdef bint _matches_any(list patterns, bytes key) except -1
