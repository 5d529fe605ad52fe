from keydbpy.datatypes.sorted_sets cimport SortedSet
from keydbpy.protocol.numbers cimport try_double

cdef class Interval:
    cpdef tuple ranks(self, SortedSet value)

cdef class ByRank(Interval):
    cdef object _first, _last
    cdef bint _from_highest
    cpdef tuple ranks(self, SortedSet value)

cdef class ByScore(Interval):
    cdef double _low, _high
    cdef bint _skips_low, _takes_high
    cpdef tuple ranks(self, SortedSet value)

cdef class ByName(Interval):
    cdef bytes _low, _high
    cpdef tuple ranks(self, SortedSet value)
