cimport cython
from keydbpy.protocol.wire cimport Scanner
from shards.native cimport i64

cdef i64 _KEPT_INPUT, _MAX_LINE
cdef unsigned char _STAR, _QUOTE, _DOUBLE_QUOTE

@cython.final
cdef class RequestParser:
    cdef public i64 max_bulk
    cdef public bint guest
    cdef Scanner _scanner
    cdef i64 _size, _dropped, _chunk_bytes, _needed, _args_bytes, _missing
    cdef list _chunks, _args
    cpdef feed(self, bytes data)
    cpdef i64 buffered(self) except? -1
    cpdef i64 wanted(self) except? -1
    cpdef list next(self)
    cpdef list upcoming(self)
    cdef _go_on_with(self, bytes data)
    cdef list _parse(self)
    @cython.locals(end=Py_ssize_t, line=bytes)
    cdef list _parse_inline(self)
