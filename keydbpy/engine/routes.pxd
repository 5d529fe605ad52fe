cimport cython
from shards.native cimport Counters

cdef int _WORDS

@cython.final
cdef class SlotSet:
    cdef Counters _words
    cpdef bint has(self, int slot) except -1

@cython.final
cdef class Routes:
    cdef dict __dict__
    cdef readonly SlotSet settled, mirrored
