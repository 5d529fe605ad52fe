cimport cython

@cython.final
cdef class Blocking:
    cdef dict __dict__
    cdef readonly int count
    cdef readonly bint has_ready
