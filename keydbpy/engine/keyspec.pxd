cimport cython
from keydbpy.protocol.wire cimport small_number
from shards.native cimport item

cdef class KeySpec:
    cdef readonly list access
    cpdef add_keys(self, list args, list keys)

cdef class Keys(KeySpec):
    cdef readonly Py_ssize_t first, last, step
    @cython.locals(position=Py_ssize_t, end=Py_ssize_t)
    cpdef add_keys(self, list args, list keys)
    cdef Py_ssize_t _end(self, Py_ssize_t count) noexcept

cdef class CountedKeys(KeySpec):
    cdef readonly Py_ssize_t index
    @cython.locals(position=Py_ssize_t)
    cpdef add_keys(self, list args, list keys)
    @cython.locals(count=Py_ssize_t)
    cdef Py_ssize_t _end(self, list args) except -1
