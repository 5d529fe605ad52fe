cimport cython

cdef Py_ssize_t _LONGEST_BLOCK

@cython.final
cdef class Lineup:
    cdef readonly Py_ssize_t length
    cdef list _blocks
    @cython.locals(blocks=list, block=list, index=Py_ssize_t)
    cpdef add(self, tuple place)
    @cython.locals(blocks=list, block=list, index=Py_ssize_t)
    cpdef remove(self, tuple place)
    @cython.locals(places=list, block=list)
    cpdef list first(self, Py_ssize_t count)
