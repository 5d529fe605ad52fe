cimport cython
from keydbpy.persistence.rdb.lzf cimport decompress
from keydbpy.protocol.wire cimport digits_of
from shards.native cimport i64

cdef int _COMPRESSED

@cython.final
cdef class Source:
    cdef public object inflatable
    cdef object _read, _dropped_checksum
    cdef bytes _data
    cdef const unsigned char* _bytes
    cdef i64 _size, _position, _dropped
    cpdef int byte(self) except -1
    @cython.locals(start=i64)
    cpdef bytes take(self, count)
    cpdef length(self)
    @cython.locals(first=int, start=i64)
    cpdef bytes string(self)
    @cython.locals(number=i64, index=int)
    cdef i64 _integer(self, int width) except? -1
    cdef _length_from(self, int first)
    cdef bytes _compressed_string(self)
