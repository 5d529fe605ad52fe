cimport cython
from keydbpy.engine.command cimport Command

@cython.final
cdef class Catalog:
    cdef readonly bint has_renames
    cdef dict _by_name
    @cython.locals(found=Command)
    cpdef Command find(self, list args)
