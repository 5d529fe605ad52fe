cimport cython

@cython.final
cdef class Stripe:
    cdef readonly int index
    cdef readonly list tables
