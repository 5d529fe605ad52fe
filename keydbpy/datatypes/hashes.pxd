cimport cython
from keydbpy.datatypes.roster cimport Roster

cdef class Hash(Roster):
    cpdef bint is_small(self) except -1
    cpdef bytes get(self, bytes field)

@cython.locals(value=Hash, position=Py_ssize_t)
cpdef Hash hash_of(list flat)
