cimport cython

@cython.final
cdef class Pending:
    cdef dict __dict__
