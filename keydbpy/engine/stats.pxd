cimport cython
from shards.native cimport Counters, highest_bit, i64

@cython.final
cdef class Stats:
    cdef dict __dict__
    cdef int _buckets
    cdef Counters _histograms, _microseconds
    cdef public i64 commands, hits, misses, expired, errors, changes
    cdef public i64 bytes_in, bytes_out, reads, writes, largest_input, largest_output
    @cython.locals(bucket=int)
    cpdef count_call(self, int command_index, i64 microseconds)
    @cython.locals(bucket=int)
    cpdef bint is_used(self, int command_index) except -1
