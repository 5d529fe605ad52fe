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

@cython.final
cdef class Latches:
    cdef int[MAX_LATCHES * LATCH_STRIDE + LATCH_STRIDE] _words
    cdef inline int* _word(self, int index) noexcept
    cpdef bint seize(self, int index) noexcept
    cpdef bint seize_at_once(self, int index) noexcept
    cpdef int mark(self, int index, int bits) noexcept
    cpdef int unmark(self, int index, int bits) noexcept

# In C, so that every module has them in line. A request calls them some twenty times.
cdef extern from *:
    """
    #define keydbpy_highest_bit(mask) (63 - __builtin_clzll(mask))
    #define keydbpy_bit(number) ((int64_t)1 << (number))
    static inline PyObject* keydbpy_item(PyObject* items, Py_ssize_t index) {
        if (items == Py_None || (size_t)index >= (size_t)PyList_GET_SIZE(items))
            return PyErr_Format(PyExc_IndexError, "%zd", index);
        Py_INCREF(PyList_GET_ITEM(items, index));
        return PyList_GET_ITEM(items, index);
    }
    """
    cpdef int highest_bit "keydbpy_highest_bit"(i64 mask) noexcept
    cpdef i64 bit "keydbpy_bit"(int number) noexcept
    cpdef item "keydbpy_item"(list items, Py_ssize_t index)

@cython.final
cdef class Counters:
    cdef i64* _cells
    cdef size_t _count
    cdef inline i64* _cell(self, i64 index) except NULL
    cpdef i64 get(self, i64 index) except? -1
    cpdef put(self, i64 index, i64 value)
    cpdef add(self, i64 index, i64 amount)

cpdef i64 unix_microseconds() noexcept
cpdef double monotonic_seconds() noexcept
cpdef int tag_crc16(bytes key) except -1
cpdef bytes read_some(int fd, Py_ssize_t size)
cpdef Py_ssize_t write_some(int fd, data) except -1
