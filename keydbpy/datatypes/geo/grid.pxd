cimport cython
from libc.stdint cimport uint64_t
from shards.native cimport i64

cpdef double edge_of(i64 index, double limit, int level)
cpdef double longitude_of(double score) except? -1
cpdef double latitude_of(double score) except? -1
@cython.locals(wide=object)
cdef uint64_t _bits_of(double score) except? 0
cdef double _centre(i64 index, double limit)
@cython.locals(gathered=uint64_t, bit=int)
cdef i64 _gather(uint64_t number) noexcept
