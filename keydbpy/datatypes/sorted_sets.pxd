cimport cython
from keydbpy.datatypes.ranking cimport Ranking

@cython.final
cdef class SortedSet(Ranking):
    cpdef score(self, bytes member)
    @cython.locals(start=Py_ssize_t)
    cpdef list pop(self, Py_ssize_t count, bint highest)
    @cython.locals(start=Py_ssize_t)
    cpdef tuple ranks_by_name(self, bytes low, bytes high)
    cdef Py_ssize_t _rank_of_bound(self, bytes bound, bint or_equal) except -1

@cython.locals(value=SortedSet)
cpdef SortedSet sorted_set_of(entries)
