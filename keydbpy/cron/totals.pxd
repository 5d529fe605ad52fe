cimport cython
from shards.native cimport Counters, i64

@cython.final
cdef class Totals:
    cdef public i64 runs, failures, retries, refusals, missed, lost, stale, microseconds
    cdef public i64 lateness_sum, lateness_max
    cdef Counters _lateness
    cpdef count_lateness(self, i64 microseconds)
