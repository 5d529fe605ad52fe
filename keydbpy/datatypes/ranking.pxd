from keydbpy.datatypes.pages cimport Item, byte
from keydbpy.datatypes.roster cimport Roster

cdef class Ranking(Roster):
    cpdef bint put(self, bytes member, held) except -1
    cpdef add(self, bytes member, double score)
    cpdef remove_ranks(self, Py_ssize_t start, Py_ssize_t stop)
    cpdef Py_ssize_t rank(self, bytes member) except -2
    cpdef Py_ssize_t count_below_score(self, double score, bint or_equal) except -1
    cpdef Py_ssize_t count_below_name(self, bytes name, bint or_equal) except -1
    cpdef list between(self, Py_ssize_t start, Py_ssize_t stop, bint with_scores, bint reverse)

    cdef _held(self, byte* entry)
    cdef int _prepare_removal(self, Item* member) except -1
    cdef bint _remove(self, Item* member) except -1
