cimport cython
from keydbpy.keyspace.keyspace cimport memory_of
from keydbpy.keyspace.table cimport Table
from shards.native cimport i64

cdef i64 _EMPTY_SERVER

@cython.final
cdef class Ledger:
    cdef object _keyspace
    cdef tuple _stripes
    cdef dict _unmeasured
    cpdef i64 used(self) except? -1
    @cython.locals(table=Table)
    cpdef catch_up(self, double seconds)
