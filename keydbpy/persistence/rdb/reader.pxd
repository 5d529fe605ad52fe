cimport cython
from keydbpy.keyspace.table cimport Table
from keydbpy.persistence.rdb.source cimport Source
from shards.native cimport i64, item
from shards.routing cimport stripe_of

cdef int _FIRST_OPCODE, _STRING, _DEADLINE_MS
cdef i64 NO_DEADLINE

@cython.final
cdef class _Reader:
    cdef readonly bytes key
    cdef Source _source
    cdef object _contents, _decoder
    cdef list _tables
    @cython.locals(source=Source, deadline=i64, kind=int, key=bytes)
    cpdef read_entries(self)
    @cython.locals(table=Table)
    cdef _store(self, bytes key, value, i64 deadline)
