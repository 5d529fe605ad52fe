cimport cython

cdef class KeySpec:
    cdef readonly list access
    cpdef list positions(self, list args)

cdef class Keys(KeySpec):
    cdef readonly Py_ssize_t first, last, step
    @cython.locals(last=Py_ssize_t)
    cpdef list positions(self, list args)
