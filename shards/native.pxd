cimport cython
from libc.stdint cimport int64_t

ctypedef int64_t i64

cdef extern from "<pthread.h>" nogil:
    ctypedef struct pthread_mutex_t:
        pass

@cython.final
cdef class Lock:
    cdef pthread_mutex_t _mutex
    # Keeps two locks out of one cache line.
    cdef char[64] _padding
    cpdef acquire(self)
    cpdef bint acquire_promptly(self) noexcept
    cpdef release(self)

cdef enum:
    MAX_LATCHES = 64
    # Each latch has two cache lines to itself, because processors fetch them in pairs.
    LATCH_STRIDE = 32

cdef extern from *:
    int __builtin_clzll(unsigned long long)

@cython.final
cdef class Latches:
    cdef int[MAX_LATCHES * LATCH_STRIDE + LATCH_STRIDE] _words
    cdef inline int* _word(self, int index) noexcept
    cpdef bint seize(self, int index) noexcept
    cpdef bint seize_at_once(self, int index) noexcept
    cpdef int mark(self, int index, int bits) noexcept
    cpdef int unmark(self, int index, int bits) noexcept

cpdef int highest_bit(i64 mask) noexcept
cpdef i64 bit(int number) noexcept

@cython.final
cdef class Counters:
    cdef i64* _cells
    cdef size_t _count
    cdef i64* _cell(self, i64 index) except NULL
    cpdef i64 get(self, i64 index) except? -1
    cpdef put(self, i64 index, i64 value)
    cpdef add(self, i64 index, i64 amount)

cpdef item(list items, Py_ssize_t index)
cpdef i64 unix_microseconds() noexcept
cpdef double monotonic_seconds() noexcept
cpdef i64 crc16(bytes data, Py_ssize_t start, Py_ssize_t end) noexcept
cpdef Py_ssize_t find_byte(bytes data, int byte, Py_ssize_t start) noexcept
cpdef bytes read_some(int fd, Py_ssize_t size)
cpdef Py_ssize_t write_some(int fd, data) except -1
