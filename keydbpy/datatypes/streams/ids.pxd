from libc.stdint cimport uint64_t

ctypedef struct Id:
    uint64_t ms, sequence

cdef Id parts_of(entry_id) except *
cpdef make_id(uint64_t ms, uint64_t sequence)
cpdef bytes format_id(entry_id)
cpdef plain_id(bytes text)
