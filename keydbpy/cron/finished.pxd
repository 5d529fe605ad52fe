cimport cython
from shards.native cimport Lock

cdef Py_ssize_t _MAX_NAME

@cython.final
cdef class Finished:
    cdef Lock _mutex
    cdef object _entries
    cpdef add(self, db, bytes name, tally, now, bytes how)
