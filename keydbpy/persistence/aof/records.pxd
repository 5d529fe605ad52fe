cimport cython
from shards.native cimport i64

cdef int _HASH, _DOLLAR, _STAR, _ZERO, _MAX_DIGITS, _INCOMPLETE
cdef bytes _CHECKSUM_START

@cython.final
cdef class Records:
    cdef readonly bytes data
    cdef readonly i64 start
    cdef public i64 position
    cdef const unsigned char* _bytes
    cdef i64 _size
    @cython.locals(first=i64, count=i64, length=i64, end=i64, args=list)
    cpdef list parse(self)
    @cython.locals(first=i64, end=i64, last=i64, number=i64)
    cdef i64 _header(self, int marker, i64 record) except -2
    cdef bint _line_ends_at(self, i64 place) noexcept

@cython.final
cdef class RecordReader:
    cdef readonly i64 record_start, unchecked_from
    cdef readonly bint is_annotation
    cdef object _file, _size, _checksum
    cdef Records _records
    cdef i64 _offset
    cpdef i64 offset(self) except -1
    @cython.locals(args=list, records=Records)
    cpdef list next(self)
