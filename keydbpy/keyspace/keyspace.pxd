cimport cython
from keydbpy.keyspace.recency cimport Recency

@cython.final
cdef class Shard:
    cdef readonly int index
    cdef readonly list tables
    cdef readonly Recency recency
