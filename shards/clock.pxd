from shards.native cimport i64, monotonic_seconds, unix_microseconds

cdef class Clock:
    cpdef i64 now_ms(self) except? -1
    cpdef i64 now_us(self) except? -1
    cpdef double monotonic(self) except? -1
