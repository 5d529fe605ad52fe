cimport cython
from keydbpy.engine.call cimport Call
from keydbpy.keyspace.table cimport Table
from shards.native cimport i64

cdef i64 NEW, _MOST, _MINUTES

@cython.final
cdef class Frequencies:
    cdef public bint active
    cdef object _config
    @cython.locals(note=i64, idle=i64, period=i64)
    cpdef i64 count_in(self, Table table, bytes key, i64 now_ms) except -1
    cpdef set(self, Call call, bytes key, i64 count)
    @cython.locals(table=Table, count=i64, odds=double)
    cpdef key_used(self, Call call, bytes key)

cdef i64 _minute(i64 now_ms) noexcept
