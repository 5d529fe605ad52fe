cimport cython
from keydbpy.keyspace.entries cimport Account
from keydbpy.keyspace.table cimport Table
from shards.native cimport i64

@cython.final
cdef class Stripe:
    cdef readonly int index
    cdef readonly list tables
    cdef readonly Account account
    @cython.locals(table=Table, soonest=i64)
    cpdef i64 soonest(self) except? -1

@cython.locals(stripe=Stripe, total=i64)
cpdef i64 memory_of(tuple stripes) except? -1
