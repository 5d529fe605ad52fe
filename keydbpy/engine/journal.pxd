cimport cython
from keydbpy.protocol.wire cimport Buffer
from shards.native cimport Lock, i64

@cython.final
cdef class Journal:
    cdef dict __dict__
    cdef readonly bint active
    cdef readonly i64 appended, committed, news_through
    cdef Lock _append_lock
    cdef Buffer _buffer
    cdef int _selected
    cdef bint _streaming
    @cython.locals(count=Py_ssize_t, index=Py_ssize_t)
    cpdef i64 append(self, list databases, list effects, bint has_news) except -1
    cpdef bint commit(self) except -1
    cdef _select(self, int db)
