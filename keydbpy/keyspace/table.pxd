cimport cython
from keydbpy.keyspace.entries cimport Entries, position_of
from shards.native cimport Counters, i64
from shards.routing cimport key_slot

cdef object Scheduled, Value
cdef i64 KEEP_DEADLINE, NO_DEADLINE
cdef unsigned int _STRIPES

@cython.final
cdef class Table(Entries):
    cdef readonly int stripe
    cdef public int db
    cdef readonly i64 job_count
    cdef public object on_job, guard
    cdef Counters _by_slot
    cdef object __weakref__
    cpdef get(self, bytes key)
    @cython.locals(is_string=bint, member_deadline=i64)
    cpdef bint put(self, bytes key, value, i64 deadline=*, i64 used_at=*) except -1
    cpdef bint remove(self, bytes key) except -1
    cpdef set_deadline(self, bytes key, i64 when)
    cpdef bint clear_deadline(self, bytes key) except -1
    cpdef index_members(self, bytes key, value)
    cpdef before_change(self, bytes key)
    cpdef bint is_job(self, bytes key) except -1
    cpdef tuple search_slot(self, int slot, i64 start)
    @cython.locals(counts=Counters)
    cdef Counters _slot_counts(self)
    @cython.locals(change=int)
    cdef _reindex(self, bytes key, old, new)

cdef int _cell_of(unsigned int slot) except -1
cdef i64 _soonest_in(value) except? -2
