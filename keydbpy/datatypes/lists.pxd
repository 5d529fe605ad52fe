from libc.stdint cimport uint32_t

from keydbpy.datatypes.compact cimport Compact

# A block, and how many items and bytes it has. Also the root of a list: see `lists.pyx`.
ctypedef struct Part:
    void* memory
    uint32_t count, size

cdef class List(Compact):
    cdef Part _root
    cpdef Py_ssize_t length(self) except -1
    cpdef bytes at(self, Py_ssize_t index)
    cpdef list between(self, Py_ssize_t start, Py_ssize_t stop)
    cpdef push(self, list elements, Py_ssize_t first, bint left)
    cpdef bytes pop(self, bint left)
    cpdef list pop_many(self, Py_ssize_t count, bint left)
    cpdef keep(self, Py_ssize_t start, Py_ssize_t stop)
