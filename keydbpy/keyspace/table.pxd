cimport cython
from keydbpy.keyspace.entries cimport Entries, position_of
from shards.native cimport i64

cdef object Scheduled, Value
cdef i64 KEEP_DEADLINE, NO_DEADLINE

@cython.final
cdef class Table(Entries):
    cdef readonly int stripe
    cdef public int db
    cdef readonly i64 job_count
    cdef public object on_job, guard
    cdef object __weakref__
    cpdef get(self, bytes key)
    @cython.locals(is_string=bint)
    cpdef bint put(self, bytes key, value, i64 deadline=*) except -1
    cpdef bint remove(self, bytes key) except -1
    cpdef set_deadline(self, bytes key, i64 when)
    cpdef bint clear_deadline(self, bytes key) except -1
    cpdef index_members(self, bytes key, value)
    cpdef before_change(self, bytes key)
    cpdef bint is_job(self, bytes key) except -1
    cdef _reindex(self, bytes key, old, new)

cdef i64 _soonest_in(value) except? -2
