cimport cython
from keydbpy.keyspace.entries cimport position_of
from keydbpy.keyspace.keyspace cimport Stripe
from keydbpy.keyspace.table cimport Table
from keydbpy.memory.frequencies cimport Frequencies
from shards.native cimport i64

cdef i64 POSITIONS, NO_DEADLINE, _BATCH

@cython.final
cdef class Victims:
    cdef object _keyspace, _config
    cdef Frequencies _frequencies
    cdef bint _volatile
    cdef str _order
    cdef i64 _hand, _held
    cdef list _chosen
    @cython.locals(
        stripe=Stripe, table=Table, tables=list, seen=list, key=bytes, population=i64, count=i64,
        left=i64, shuffle=i64, start=i64, width=i64, stop=i64, draw=i64,
    )
    cdef list _sample(self, i64 wanted, i64 now_ms)
    cdef i64 _worth(self, Table table, bytes key, i64 now_ms) except? -2
    cdef bint _still_stands(self, Table table, bytes key, i64 worth, i64 now_ms) except -1
