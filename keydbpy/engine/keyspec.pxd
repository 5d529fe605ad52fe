cimport cython
from keydbpy.protocol.wire cimport small_number
from shards.native cimport i64, item
from shards.routing cimport lock_of, locks_of

cdef class KeySpec:
    cdef readonly list access
    cpdef list keys(self, list args)
    cpdef i64 locks(self, list args) except -1

cdef class Span(KeySpec):
    cdef readonly Py_ssize_t first, step
    cpdef Py_ssize_t end(self, list args) except? -1
    @cython.locals(locks=i64, position=Py_ssize_t, end=Py_ssize_t)
    cpdef i64 locks(self, list args) except -1

cdef class Keys(Span):
    cdef readonly Py_ssize_t last
    cpdef Py_ssize_t end(self, list args) except? -1

cdef class CountedKeys(Span):
    cdef readonly Py_ssize_t index
    @cython.locals(count=Py_ssize_t)
    cpdef Py_ssize_t end(self, list args) except? -1
