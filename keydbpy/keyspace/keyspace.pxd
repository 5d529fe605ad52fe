cimport cython

@cython.final
cdef class Shard:
    cdef readonly int index
    cdef readonly list tables
