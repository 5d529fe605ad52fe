cimport cython
from keydbpy.commands.sorted_sets.intervals cimport ByName, ByRank, ByScore, Interval
from keydbpy.datatypes.sorted_sets cimport SortedSet
from keydbpy.engine.call cimport Call

cdef bytes _BY_RANK, _BY_SCORE, _BY_NAME

@cython.final
cdef class _Query:
    cdef bint with_scores, _reverse
    cdef bytes _by
    cdef object _offset, _limit
    cdef Interval _interval
    cdef list listing(self, SortedSet value, bint with_scores)
    cdef _read_options(self, list[bytes] words, bint storing)
    cdef Interval _read_interval(self, bytes origin, bytes end)
