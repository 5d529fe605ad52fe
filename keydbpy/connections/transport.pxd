cimport cython
from shards.native cimport read_some, write_some

cdef class Transport:
    cdef readonly object socket
    cdef readonly int fd
    cpdef bytes read(self, Py_ssize_t size)
    cpdef Py_ssize_t write(self, data) except -1
