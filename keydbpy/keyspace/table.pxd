cimport cython
from keydbpy.keyspace.buckets cimport Buckets
from keydbpy.keyspace.deadlines cimport Deadlines
from shards.native cimport i64

cdef object Packed

@cython.final
cdef class Table:
    cdef readonly int stripe
    cdef public int db
    cdef readonly i64 size, job_count
    cdef readonly Deadlines deadlines, member_deadlines
    cdef public object on_job, guard, on_repack
    cdef public dict warm
    cdef Buckets _buckets
    cdef dict _jobs
    cdef object __weakref__
    cpdef get(self, int bucket, bytes key)
    cpdef prefetch(self, bytes key, int step)
    cpdef touch(self, int bucket, bytes key, i64 unix_seconds)
    cpdef bint put(self, int bucket, bytes key, value) except -1
    cpdef bint remove(self, int bucket, bytes key) except -1
    cpdef set_deadline(self, int bucket, bytes key, when)
    cpdef bint clear_deadline(self, int bucket, bytes key) except -1
    cpdef index_members(self, int bucket, bytes key, value)
    cpdef before_change(self, int bucket, bytes key)
    cdef _reindex(self, int bucket, bytes key, old, new)
