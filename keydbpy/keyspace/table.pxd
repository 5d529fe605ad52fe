cimport cython
from shards.native cimport i64, item

cdef int _BUCKET_MASK
cdef dict _NO_VALUES, _NO_DEADLINES

cpdef int bucket_of(bytes key) except -1

@cython.final
cdef class Deadlines:
    cdef readonly list buckets, soonest_in
    cdef public i64 soonest, count, sweep_cursor
    @cython.locals(entries=dict)
    cpdef i64 get(self, int bucket, bytes key) except? -2
    @cython.locals(entries=dict)
    cpdef bint clear(self, int bucket, bytes key) except -1

@cython.final
cdef class Table:
    cdef readonly int shard
    cdef public int db
    cdef readonly i64 size, job_count
    cdef readonly Deadlines deadlines, member_deadlines
    cdef public object on_job, guard, on_repack
    cdef public dict warm
    cdef list _buckets
    cdef dict _jobs
    cdef object __weakref__
    @cython.locals(entries=dict)
    cpdef get(self, int bucket, bytes key)
    @cython.locals(entries=dict, before=Py_ssize_t)
    cpdef bint put(self, int bucket, bytes key, value) except -1
    @cython.locals(entries=dict)
    cpdef bint remove(self, int bucket, bytes key) except -1
    cpdef bint clear_deadline(self, int bucket, bytes key) except -1
    cpdef index_members(self, int bucket, bytes key, value)
    cpdef before_change(self, int bucket, bytes key)
    cdef _reindex(self, int bucket, bytes key, old, new)
