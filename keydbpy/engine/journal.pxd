cimport cython
from keydbpy.protocol.wire cimport Buffer
from shards.native cimport Lock, i64, item

@cython.final
cdef class Journal:
    cdef dict __dict__
    cdef readonly bint active
    cdef readonly i64 appended, committed, news_through
    cdef Lock _append_lock
    cdef Buffer _buffer
    cdef int _selected
    cdef list _unencoded
    cdef bint _streaming
    @cython.locals(before=Py_ssize_t)
    cpdef i64 append(self, list databases, list effects, bint has_news) except -1
    cpdef bint commit(self) except -1
    @cython.locals(before=Py_ssize_t)
    cdef bint _encode(self, int selected, list databases, list effects) except -1

@cython.locals(index=Py_ssize_t, db=int, commands=list)
cdef list _record(int selected, list databases, list effects)
